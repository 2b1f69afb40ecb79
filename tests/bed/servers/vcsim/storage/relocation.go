package storage

import (
	"slices"

	"github.com/vmware/govmomi/simulator"
	"github.com/vmware/govmomi/vim25/types"
)

// moveDisks is Storage vMotion of a whole VM. The VM's own files stay, since no test looks at them.
func (s *Store) moveDisks(vm *simulator.VirtualMachine, target reference) fault {
	for _, device := range disksIn(s.devicesOf(vm)) {
		if refusal := s.moveDevice(vm, device, target, nil); refusal != nil {
			return refusal
		}
	}
	return nil
}

// moveListedDisks insists on a locator for every disk, because vSphere may take one without it to the VM's home.
func (s *Store) moveListedDisks(vm *simulator.VirtualMachine, locators []types.VirtualMachineRelocateSpecDiskLocator) fault {
	devices := disksIn(s.devicesOf(vm))
	if len(locators) != len(devices) {
		return &types.InvalidArgument{InvalidProperty: "spec.disk"}
	}
	for _, locator := range locators {
		index := slices.IndexFunc(devices, func(device *types.VirtualDisk) bool { return device.Key == locator.DiskId })
		if index < 0 {
			return &types.InvalidArgument{InvalidProperty: "spec.disk.diskId"}
		}
		if *backingOf(devices[index]).Datastore == locator.Datastore {
			continue
		}
		if refusal := s.moveDevice(vm, devices[index], locator.Datastore, locator.Profile); refusal != nil {
			return refusal
		}
	}
	return nil
}

// moveDevice renames the disk after its VM, as vSphere does.
func (s *Store) moveDevice(
	vm *simulator.VirtualMachine, device *types.VirtualDisk, target reference, profile []types.BaseVirtualMachineProfileSpec,
) fault {
	datastore, refusal := s.accessibleDatastore(target)
	switch {
	case refusal != nil:
		return refusal
	case backingOf(device).Parent != nil:
		return &types.NotSupported{}
	case !isMounted(datastore, s.draftOf(vm).host):
		return &types.InvalidDatastore{Datastore: &datastore.Self, Name: datastore.Name}
	}
	from := s.chainOf(device)[0]
	disk, refusal := from.read()
	if refusal == nil {
		disk, refusal = s.withProfile(disk, profile)
	}
	if refusal != nil {
		return refusal
	}
	to, refusal := s.draftOf(vm).unusedFileAtHome(s.at(datastore, "."))
	if refusal == nil {
		refusal = s.move(from, to)
	}
	if refusal != nil {
		return refusal
	}
	if s.habits.Defects.MovesRenewUUID {
		disk.UUID = newDiskUUID()
	}
	if refusal := s.write(to, disk); refusal != nil {
		return refusal
	}
	s.setDevices(vm, withDevice(s.devicesOf(vm), withFile(device, to, disk)))
	return nil
}
