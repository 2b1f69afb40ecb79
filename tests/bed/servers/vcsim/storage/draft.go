package storage

import (
	"fmt"
	"slices"

	"github.com/vmware/govmomi/object"
	"github.com/vmware/govmomi/simulator"
	"github.com/vmware/govmomi/vim25/types"
)

// draft is a VM's devices while a spec changes them. Files change at once, and abandon puts them back.
type draft struct {
	store *Store
	// vm is nil while the VM is being created.
	vm      *simulator.VirtualMachine
	host    *simulator.HostSystem
	vmx     string
	running bool
	// byID is set when vCenter itself attaches a First Class Disk.
	byID    bool
	devices object.VirtualDeviceList
	// keys maps the client's keys of new devices to their real ones.
	keys map[int32]int32
	undo []func()
}

func (s *Store) draftOf(vm *simulator.VirtualMachine) *draft {
	d := &draft{store: s, vm: vm, running: s.isRunning(vm), devices: s.devicesOf(vm)}
	s.withLock(vm, func() {
		d.host = s.registry.Get(*vm.Runtime.Host).(*simulator.HostSystem)
		d.vmx = vm.Config.Files.VmPathName
	})
	return d
}

// apply makes all of the changes or none.
func (d *draft) apply(changes []types.BaseVirtualDeviceConfigSpec) fault {
	d.keys = map[int32]int32{}
	for index, change := range changes {
		refusal := d.applyOne(change.GetVirtualDeviceConfigSpec())
		if invalid, ok := refusal.(*types.InvalidDeviceSpec); ok {
			invalid.DeviceIndex = int32(index)
		}
		if refusal != nil {
			d.abandon()
			return refusal
		}
	}
	return nil
}

func (d *draft) abandon() {
	for _, undo := range slices.Backward(d.undo) {
		undo()
	}
}

func (d *draft) applyOne(change *types.VirtualDeviceConfigSpec) fault {
	key := change.Device.GetVirtualDevice().Key
	disk, isDisk := change.Device.(*types.VirtualDisk)
	adds := change.Operation == types.VirtualDeviceConfigSpecOperationAdd
	_, isTaken := d.keys[key]
	switch {
	case isDisk && backingOf(disk) == nil && change.Operation != types.VirtualDeviceConfigSpecOperationRemove:
		return invalidDevice("backing")
	case adds && key < 0 && isTaken:
		return invalidDevice("key")
	case adds && isDisk:
		return d.addDisk(disk, change)
	case adds && scsi(change.Device) != nil:
		return d.addController(change.Device)
	case change.Operation == types.VirtualDeviceConfigSpecOperationEdit && isDisk:
		return d.editDisk(disk, change)
	case change.Operation == types.VirtualDeviceConfigSpecOperationRemove:
		return d.removeDevice(key, change.FileOperation)
	}
	return &types.NotSupported{}
}

func (d *draft) addController(device types.BaseVirtualDevice) fault {
	controller := scsi(device)
	if !isFreeBus(d.devices, controller.BusNumber) {
		return invalidDevice("busNumber")
	}
	key := firstControllerKey + controller.BusNumber
	d.keys[controller.Key] = key
	controller.Key, controller.ScsiCtlrUnitNumber = key, controllerUnit
	controller.DeviceInfo = &types.Description{Label: fmt.Sprintf("SCSI controller %d", controller.BusNumber)}
	d.devices = withDevice(d.devices, device)
	return nil
}

func (d *draft) removeDevice(key int32, operation types.VirtualDeviceConfigSpecFileOperation) fault {
	device := d.devices.FindByKey(key)
	hasDisks := slices.ContainsFunc(disksIn(d.devices), func(disk *types.VirtualDisk) bool {
		return disk.ControllerKey == key
	})
	if device == nil || hasDisks {
		return invalidDevice("key")
	}
	if disk, ok := device.(*types.VirtualDisk); ok && d.store.isPinnedVolume(disk) {
		return invalidDevice("backing.parent")
	}
	d.devices = withoutDevice(d.devices, key)
	if disk, ok := device.(*types.VirtualDisk); ok && operation == types.VirtualDeviceConfigSpecFileOperationDestroy {
		return d.changeFile(d.store.chainOf(disk)[0], d.store.remove)
	}
	return nil
}

// changeFile runs a change that no other running VM may stand in the way of, and notes how to undo it.
func (d *draft) changeFile(file location, change func(location) fault) fault {
	if refusal := d.store.checkUnlocked(file, d.vm); refusal != nil {
		return refusal
	}
	earlier, missing := file.read()
	if refusal := change(file); refusal != nil {
		return refusal
	}
	d.undo = append(d.undo, func() {
		if missing != nil {
			d.store.remove(file)
		} else {
			d.store.write(file, earlier)
		}
	})
	return nil
}

func invalidDevice(property string) fault {
	return &types.InvalidDeviceSpec{
		InvalidVmConfig: types.InvalidVmConfig{Property: "virtualDeviceSpec.device." + property},
	}
}
