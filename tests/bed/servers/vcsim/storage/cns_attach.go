package storage

import (
	cns "github.com/vmware/govmomi/cns/types"
	"github.com/vmware/govmomi/object"
	"github.com/vmware/govmomi/simulator"
	"github.com/vmware/govmomi/vim25/soap"
	"github.com/vmware/govmomi/vim25/types"
)

const (
	addExistingDisk = "VirtualMachine.Config.AddExistingDisk"
	addRemoveDevice = "VirtualMachine.Config.AddRemoveDevice"
)

// Slot is a place on a VM's SCSI controllers.
type Slot struct{ Bus, Unit int32 }

func (m *volumeManager) CnsAttachVolume(ctx *simulator.Context, request *cns.CnsAttachVolume) soap.HasFault {
	task, refusal := startChange(m.Store, ctx, "CnsAttachVolume", request.AttachSpecs, func(spec cns.CnsVolumeAttachDetachSpec) change {
		return m.changeOnVM(spec, m.guard.Require(ctx, spec.Vm, addExistingDisk, addRemoveDevice), m.attachVolume)
	})
	return answer(cns.CnsAttachVolumeResponse{Returnval: task}, refusal)
}

// CnsDetachVolume asks for no more than VMware's documented role has, which lacks RemoveDisk.
func (m *volumeManager) CnsDetachVolume(ctx *simulator.Context, request *cns.CnsDetachVolume) soap.HasFault {
	task, refusal := startChange(m.Store, ctx, "CnsDetachVolume", request.DetachSpecs, func(spec cns.CnsVolumeAttachDetachSpec) change {
		return m.changeOnVM(spec, m.guard.Require(ctx, spec.Vm, addRemoveDevice), m.detachVolume)
	})
	return answer(cns.CnsDetachVolumeResponse{Returnval: task}, refusal)
}

// changeOnVM looks the VM and the disk up when the task runs.
func (s *Store) changeOnVM(
	spec cns.CnsVolumeAttachDetachSpec, denial fault, effect func(*simulator.VirtualMachine, fcd) (entry, fault),
) change {
	return change{volume: spec.VolumeId.Id, vm: &spec.Vm, denial: denial, effect: func() (entry, fault) {
		vm, noVM := s.reachableVM(spec.Vm.Value)
		_, disk, noDisk := s.openBlockVolume(spec.VolumeId.Id)
		if refusal := firstFault(noVM, noDisk); refusal != nil {
			return nil, refusal
		}
		return effect(vm, disk)
	}}
}

func (s *Store) attachVolume(vm *simulator.VirtualMachine, disk fcd) (entry, fault) {
	if len(s.holdersOf(disk.base)) > 0 {
		return nil, &types.ResourceInUse{Type: "Datastore", Name: disk.id()}
	}
	slot, isFree := freeParavirtualSlot(s.devicesOf(vm))
	if !isFree {
		full := because("The VM has no free slot on a PVSCSI controller.")
		if !s.release.atLeast(firstWithPreciseFaults) {
			return nil, &full
		}
		return nil, &CnsMissingControllerFault{full}
	}
	if refusal := s.attachByID(vm, disk, slot); refusal != nil {
		return nil, belowCNS(refusal)
	}
	return &cns.CnsVolumeAttachResult{DiskUUID: disk.UUID.dashed()}, nil
}

func (s *Store) detachVolume(vm *simulator.VirtualMachine, disk fcd) (entry, fault) {
	device := s.diskUsing(s.devicesOf(vm), disk.base)
	if device == nil {
		return nil, newFault(s.habits.AbsentDetach, disk.id())
	}
	changed := s.draftOf(vm)
	if refusal := changed.removeDevice(device.Key, ""); refusal != nil {
		return nil, belowCNS(refusal)
	}
	s.setDevices(vm, changed.devices)
	return nil, nil
}

// freeParavirtualSlot turns to a bus without a controller only when the PVSCSI controllers are full.
func freeParavirtualSlot(devices object.VirtualDeviceList) (Slot, bool) {
	for _, controller := range devices.SelectByType((*types.ParaVirtualSCSIController)(nil)) {
		for unit := range int32(unitsPerBus) {
			if bus := scsi(controller).BusNumber; isFreeUnit(devices, bus, unit) {
				return Slot{bus, unit}, true
			}
		}
	}
	for bus := range int32(scsiBuses) {
		if isFreeBus(devices, bus) {
			return Slot{Bus: bus}, true
		}
	}
	return Slot{}, false
}

// attachByID adds a PVSCSI controller if the slot's bus has none.
func (s *Store) attachByID(vm *simulator.VirtualMachine, disk fcd, slot Slot) fault {
	changed := s.draftOf(vm)
	changed.byID = true
	var changes []types.BaseVirtualDeviceConfigSpec
	add := func(device types.BaseVirtualDevice) {
		changes = append(changes, &types.VirtualDeviceConfigSpec{Operation: types.VirtualDeviceConfigSpecOperationAdd, Device: device})
	}
	if isFreeBus(changed.devices, slot.Bus) {
		controller := new(types.ParaVirtualSCSIController)
		controller.Key, controller.BusNumber, controller.SharedBus = -1, slot.Bus, types.VirtualSCSISharingNoSharing
		add(controller)
	}
	// The VM's datacenter may know the same storage by another name.
	top := disk.top()
	for _, datastore := range s.datastores() {
		if datastore.Summary.Url == top.datastore.Summary.Url && s.datacenterOf(datastore) == s.datacenterOf(vm) {
			top.datastore = datastore
		}
	}
	add(describeDisk(slot.Bus, slot.Unit, string(types.VirtualDiskModePersistent), top, disk.Disk))
	if refusal := changed.apply(changes); refusal != nil {
		return refusal
	}
	s.setDevices(vm, changed.devices)
	return nil
}
