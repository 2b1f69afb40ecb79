package main

import (
	"context"
	"fmt"

	"github.com/vmware/govmomi/object"
	"github.com/vmware/govmomi/simulator"
	"github.com/vmware/govmomi/vim25/types"
)

type vmSpec struct {
	Name, UUID, GuestID string
	Datacenter, Host    string
	Folder, Pool        *reference
	CPUs                int32
	MemoryMB            int64
	BootController      string
	DiskUUIDEnabled     bool
	State               vmState
}

type vmChange struct {
	VM    reference
	State vmState
}

type relocation struct {
	VM   reference
	Host string
}

func (i *inventory) createVMs(ctx context.Context, specs []vmSpec) ([]reference, error) {
	type place struct{ datacenter, host string }
	hosts := map[place]*simulator.HostSystem{}
	created := make([]reference, len(specs))
	for n, spec := range specs {
		var err error
		at := place{spec.Datacenter, spec.Host}
		if hosts[at] == nil {
			if hosts[at], err = i.hostIn(at.datacenter, at.host); err != nil {
				return nil, err
			}
		}
		if created[n], err = i.createVM(ctx, spec, hosts[at]); err != nil {
			return nil, fmt.Errorf("creating %s: %w", spec.Name, err)
		}
	}
	return created, nil
}

func (i *inventory) createVM(ctx context.Context, spec vmSpec, host *simulator.HostSystem) (reference, error) {
	folder, pool := i.datacenterOf(host).VmFolder, i.rootPoolOf(host)
	if spec.Folder != nil {
		folder = spec.Folder.Reference()
	}
	if spec.Pool != nil {
		pool = spec.Pool.Reference()
	}
	datastore := i.registry.Get(host.Datastore[0]).(*simulator.Datastore)
	config := types.VirtualMachineConfigSpec{
		Name:     spec.Name,
		Uuid:     spec.UUID,
		GuestId:  spec.GuestID,
		NumCPUs:  spec.CPUs,
		MemoryMB: spec.MemoryMB,
		Flags:    &types.VirtualMachineFlagInfo{DiskUuidEnabled: &spec.DiskUUIDEnabled},
		Files:    &types.VirtualMachineFileInfo{VmPathName: "[" + datastore.Name + "]"},
	}
	result, err := i.finish(object.NewFolder(i.client, folder).CreateVM(
		ctx, config, object.NewResourcePool(i.client, pool), object.NewHostSystem(i.client, host.Self)))
	if err != nil {
		return reference{}, err
	}
	vm := referenceTo(result.(types.ManagedObjectReference))
	if spec.BootController != "" {
		if err := i.addBootDisk(ctx, vm, spec.BootController); err != nil {
			return vm, err
		}
	}
	_, err = i.changeVM(ctx, vmChange{VM: vm, State: spec.State})
	return vm, err
}

func (i *inventory) changeVM(ctx context.Context, change vmChange) (nothing, error) {
	if options := change.State.options(); options != nil || change.State.Annotation != "" {
		spec := types.VirtualMachineConfigSpec{ExtraConfig: options, Annotation: change.State.Annotation}
		if _, err := i.finish(i.vm(change.VM).Reconfigure(ctx, spec)); err != nil {
			return nothing{}, err
		}
	}
	return nothing{}, i.update(change.VM, change.State.changes())
}

func (i *inventory) relocateVM(ctx context.Context, move relocation) (nothing, error) {
	host, err := i.hostIn("", move.Host)
	if err != nil {
		return nothing{}, err
	}
	pool := i.rootPoolOf(host)
	spec := types.VirtualMachineRelocateSpec{Host: &host.Self, Pool: &pool}
	_, err = i.finish(i.vm(move.VM).Relocate(ctx, spec, types.VirtualMachineMovePriorityDefaultPriority))
	return nothing{}, err
}

func (i *inventory) unregisterVM(ctx context.Context, vm reference) (nothing, error) {
	i.powerOffUnseen(vm)
	return nothing{}, i.vm(vm).Unregister(ctx)
}

func (i *inventory) destroyVM(ctx context.Context, vm reference) (nothing, error) {
	i.powerOffUnseen(vm)
	_, err := i.finish(i.vm(vm).Destroy(ctx))
	return nothing{}, err
}

// powerOffUnseen lets a running VM be removed without watchers hearing of anything but that.
func (i *inventory) powerOffUnseen(target reference) {
	if vm, ok := i.registry.Get(target.Reference()).(*simulator.VirtualMachine); ok {
		i.registry.WithLock(&simulator.Context{Map: i.registry}, vm, func() {
			vm.Runtime.PowerState = types.VirtualMachinePowerStatePoweredOff
		})
	}
}

func (i *inventory) vm(target reference) *object.VirtualMachine {
	return object.NewVirtualMachine(i.client, target.Reference())
}
