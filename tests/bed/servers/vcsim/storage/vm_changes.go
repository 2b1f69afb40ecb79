package storage

import (
	"reflect"
	"slices"

	"github.com/vmware/govmomi/simulator"
	"github.com/vmware/govmomi/vim25/methods"
	"github.com/vmware/govmomi/vim25/soap"
	"github.com/vmware/govmomi/vim25/types"
)

func (e *endpoint) ReconfigVMTask(ctx *simulator.Context, request *types.ReconfigVM_Task) soap.HasFault {
	task := e.startTask(ctx, request, e.onVM(request.This, func(vm *simulator.VirtualMachine) fault {
		return e.reconfigure(ctx, vm, request.Spec)
	}))
	return &methods.ReconfigVM_TaskBody{Res: &types.ReconfigVM_TaskResponse{Returnval: task}}
}

func (e *endpoint) RelocateVMTask(ctx *simulator.Context, request *types.RelocateVM_Task) soap.HasFault {
	task := e.startTask(ctx, request, e.onVM(request.This, func(vm *simulator.VirtualMachine) fault {
		if request.Spec.Datastore != nil {
			return e.moveDisks(vm, *request.Spec.Datastore)
		}
		if request.Spec.Disk != nil {
			return e.moveListedDisks(vm, request.Spec.Disk)
		}
		return e.runStock(ctx, vm, func() reference {
			return vm.RelocateVMTask(ctx, request).(*methods.RelocateVM_TaskBody).Res.Returnval
		})
	}))
	return &methods.RelocateVM_TaskBody{Res: &types.RelocateVM_TaskResponse{Returnval: task}}
}

func (e *endpoint) DestroyTask(ctx *simulator.Context, request *types.Destroy_Task) soap.HasFault {
	task := e.startTask(ctx, request, e.onVM(request.This, func(vm *simulator.VirtualMachine) fault {
		return e.destroy(ctx, vm)
	}))
	return &methods.Destroy_TaskBody{Res: &types.Destroy_TaskResponse{Returnval: task}}
}

// onVM looks the VM up when the task runs, since an earlier task may have destroyed it.
func (s *Store) onVM(target reference, effect func(*simulator.VirtualMachine) fault) func() (any, fault) {
	return func() (any, fault) {
		vm, refusal := s.reachableVM(target.Value)
		if refusal != nil {
			return nil, refusal
		}
		return nil, effect(vm)
	}
}

func (s *Store) reconfigure(ctx *simulator.Context, vm *simulator.VirtualMachine, spec types.VirtualMachineConfigSpec) fault {
	if spec.ChangeVersion != "" && spec.ChangeVersion != vm.Config.ChangeVersion {
		return &types.ConcurrentAccess{}
	}
	if s.habits.Defects.IgnoresEmptyReconfigure && reflect.ValueOf(spec).IsZero() {
		return nil
	}
	changed := s.draftOf(vm)
	if refusal := changed.apply(spec.DeviceChange); refusal != nil {
		return refusal
	}
	spec.ChangeVersion, spec.DeviceChange = "", nil
	if !reflect.ValueOf(spec).IsZero() {
		refusal := s.runStock(ctx, vm, func() reference {
			request := &types.ReconfigVM_Task{This: vm.Self, Spec: spec}
			return vm.ReconfigVMTask(ctx, request).(*methods.ReconfigVM_TaskBody).Res.Returnval
		})
		if refusal != nil {
			changed.abandon()
			return refusal
		}
	}
	s.setDevices(vm, changed.devices)
	return nil
}

func (s *Store) destroy(ctx *simulator.Context, vm *simulator.VirtualMachine) fault {
	disks := disksIn(s.devicesOf(vm))
	refusal := s.runStock(ctx, vm, func() reference {
		return vm.DestroyTask(ctx, &types.Destroy_Task{This: vm.Self}).(*methods.Destroy_TaskBody).Res.Returnval
	})
	if refusal != nil {
		return refusal
	}
	s.listOnDatastores(vm, nil)
	for _, disk := range disks {
		if chain := s.chainOf(disk); !slices.ContainsFunc(chain, s.outlivesItsVM) {
			for _, file := range chain {
				s.remove(file)
			}
		}
	}
	return nil
}

func (s *Store) outlivesItsVM(file location) bool {
	disk, _ := file.read()
	isKept := disk.FirstClass != nil && disk.FirstClass.KeepAfterDeleteVM && !s.habits.Defects.IgnoresKeepAfterDeleteVM
	return isKept || s.checkUnlocked(file, nil) != nil
}

// runStock runs one of the simulator's own tasks with the VM's disks hidden: it would look for their
// files, and it crashes if the host lacks their datastore. Readers wait meanwhile, but the task does
// not, since locks belong to the context.
func (s *Store) runStock(ctx *simulator.Context, vm *simulator.VirtualMachine, start func() reference) (refusal fault) {
	ctx.WithLock(vm, func() {
		devices := vm.Config.Hardware.Device
		vm.Config.Hardware.Device = slices.DeleteFunc(slices.Clone(devices), func(device types.BaseVirtualDevice) bool {
			_, isDisk := device.(*types.VirtualDisk)
			return isDisk
		})
		_, refusal = s.awaitStock(start())
		vm.Config.Hardware.Device = devices
	})
	return refusal
}
