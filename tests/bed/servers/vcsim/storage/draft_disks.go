package storage

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/vmware/govmomi/vim25/types"
)

func (d *draft) addDisk(wanted *types.VirtualDisk, change *types.VirtualDeviceConfigSpec) fault {
	controller := scsi(d.devices.FindByKey(cmp.Or(d.keys[wanted.ControllerKey], wanted.ControllerKey)))
	mode := types.VirtualDiskMode(backingOf(wanted).DiskMode)
	switch {
	case controller == nil:
		return invalidDevice("controllerKey")
	case wanted.UnitNumber == nil || !d.canUse(controller.BusNumber, *wanted.UnitNumber):
		return invalidDevice("unitNumber")
	case !slices.Contains(mode.Values(), mode):
		return invalidDevice("backing.diskMode")
	}
	file, refusal := d.fileFor(wanted, change)
	if refusal != nil {
		return refusal
	}
	disk, refusal := file.read()
	if refusal != nil {
		return refusal
	}
	if refusal := d.checkOpenable(file); refusal != nil {
		return refusal
	}
	added := describeDisk(controller.BusNumber, *wanted.UnitNumber, string(mode), file, disk)
	if managed, ok := fcdAt(file); ok {
		if refusal := d.checkAttachable(managed, file); refusal != nil {
			return refusal
		}
		added = managed.onDevice(added)
		if !d.byID && !d.store.habits.FillsDiskID {
			added.VDiskId = nil
		}
	}
	d.keys[wanted.Key] = added.Key
	d.devices = withDevice(d.devices, added)
	return nil
}

// canUse keeps the units above 15 from a client, as vCenter does unless it is set up for them.
func (d *draft) canUse(bus, unit int32) bool {
	if d.byID && unit >= unitsPerBus && unit < unitsPerWideBus {
		return d.devices.FindByKey(diskKey(bus, unit)) == nil
	}
	return isFreeUnit(d.devices, bus, unit)
}

// checkAttachable has the rules that hold only for First Class Disks.
func (d *draft) checkAttachable(disk fcd, named location) fault {
	switch {
	case named.local() != disk.top().local():
		// A host would take the stale path, and the first write would ruin the snapshots.
		return invalidDevice("backing.fileName")
	case disk.FirstClass.ChangeTracking && (d.vm == nil || !isSet(d.vm.Config.ChangeTrackingEnabled)):
		return invalidDevice("backing.changeId")
	case d.store.cns.find(disk.id()) != nil && len(d.store.holdersOf(disk.base)) > 0:
		return &types.FileLocked{FileFault: named.fileFault()}
	}
	return nil
}

// editDisk can only grow a disk or erase it. The spec must repeat the device's slot and file.
func (d *draft) editDisk(wanted *types.VirtualDisk, change *types.VirtualDeviceConfigSpec) fault {
	current, ok := d.devices.FindByKey(wanted.Key).(*types.VirtualDisk)
	switch {
	case !ok:
		return invalidDevice("key")
	case wanted.ControllerKey != current.ControllerKey:
		return invalidDevice("controllerKey")
	case wanted.UnitNumber == nil || *wanted.UnitNumber != *current.UnitNumber:
		return invalidDevice("unitNumber")
	case backingOf(current).Parent != nil:
		return invalidDevice("backing.parent")
	case capacityOf(wanted) < current.CapacityInBytes:
		return invalidDevice("capacityInKB")
	case capacityOf(wanted) > current.CapacityInBytes && wanted.CapacityInBytes != capacityOf(wanted):
		return invalidDevice("capacityInBytes")
	}
	file, refusal := d.fileFor(wanted, change)
	if refusal != nil {
		return refusal
	}
	if d.store.diskUsing(d.devices, file) != current {
		return invalidDevice("backing.fileName")
	}
	disk, refusal := file.read()
	if refusal != nil {
		return refusal
	}
	disk.Bytes = max(disk.Bytes, capacityOf(wanted))
	d.devices = withDevice(d.devices, withFile(current, file, disk))
	return d.changeFile(file, func(file location) fault { return d.store.write(file, disk) })
}

// fileFor finds the file that a device names, and carries out the spec's file operation on it.
func (d *draft) fileFor(wanted *types.VirtualDisk, change *types.VirtualDeviceConfigSpec) (location, fault) {
	name := backingOf(wanted).FileName
	file, refusal := d.store.locate(d.store.datacenterOf(d.host), cmp.Or(name, d.vmx))
	switch {
	case refusal != nil:
		return file, refusal
	case !isMounted(file.datastore, d.host):
		return file, invalidDevice("backing.fileName")
	case change.FileOperation == "":
		return file, nil
	case name == "" || file.isTop():
		if file, refusal = d.unusedFileAtHome(file); refusal != nil {
			return file, refusal
		}
	}
	disk, refusal := d.store.withProfile(newDisk(capacityOf(wanted), formatOf(wanted)), change.Profile)
	if refusal != nil {
		return file, refusal
	}
	write := d.store.create
	if change.FileOperation == types.VirtualDeviceConfigSpecFileOperationReplace {
		write = d.store.write
	}
	return file, d.changeFile(file, func(file location) fault { return write(file, disk) })
}

// unusedFileAtHome names a disk after the VM, in the VM's folder on the given location's datastore.
func (d *draft) unusedFileAtHome(on location) (location, fault) {
	_, vmx, _ := strings.Cut(d.vmx, "] ")
	stem := strings.TrimSuffix(vmx, ".vmx")
	file := d.store.at(on.datastore, stem+diskExtension)
	for n := 1; file.exists(); n++ {
		file = d.store.at(on.datastore, fmt.Sprintf("%s_%d%s", stem, n, diskExtension))
	}
	return d.store.inEnsuredFolder(file)
}

// checkOpenable lets a VM that is off have any file, since it opens none.
func (d *draft) checkOpenable(file location) fault {
	if !d.running {
		return nil
	}
	if d.store.diskUsing(d.devices, file) != nil {
		return &types.FileLocked{FileFault: file.fileFault()}
	}
	return d.store.checkUnlocked(file, d.vm)
}

func capacityOf(disk *types.VirtualDisk) int64 {
	return max(disk.CapacityInBytes, disk.CapacityInKB*kib)
}

func formatOf(disk *types.VirtualDisk) types.VirtualDiskType {
	switch backing := backingOf(disk); {
	case isSet(backing.ThinProvisioned):
		return types.VirtualDiskTypeThin
	case isSet(backing.EagerlyScrub):
		return types.VirtualDiskTypeEagerZeroedThick
	}
	return types.VirtualDiskTypePreallocated
}
