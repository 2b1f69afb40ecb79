package storage

import (
	"path"
	"slices"

	"github.com/vmware/govmomi/object"
	"github.com/vmware/govmomi/simulator"
	"github.com/vmware/govmomi/vim25/types"
)

// devicesOf gives a list that the caller may change. The devices in it are shared with replies
// that are being written, so a changed device must be a new one.
func (s *Store) devicesOf(vm *simulator.VirtualMachine) (devices object.VirtualDeviceList) {
	s.withLock(vm, func() { devices = slices.Clone(vm.Config.Hardware.Device) })
	return devices
}

func (s *Store) powerOf(vm *simulator.VirtualMachine) (power types.VirtualMachinePowerState) {
	s.withLock(vm, func() { power = vm.Runtime.PowerState })
	return power
}

func (s *Store) isRunning(vm *simulator.VirtualMachine) bool {
	return s.powerOf(vm) == types.VirtualMachinePowerStatePoweredOn
}

func disksIn(devices object.VirtualDeviceList) (disks []*types.VirtualDisk) {
	for _, device := range devices {
		if disk, ok := device.(*types.VirtualDisk); ok {
			disks = append(disks, disk)
		}
	}
	return disks
}

func backingOf(disk *types.VirtualDisk) *types.VirtualDiskFlatVer2BackingInfo {
	backing, _ := disk.Backing.(*types.VirtualDiskFlatVer2BackingInfo)
	return backing
}

// chainOf lists an attached disk's files, from the one being written to the base.
func (s *Store) chainOf(disk *types.VirtualDisk) (files []location) {
	for backing := backingOf(disk); backing != nil; backing = backing.Parent {
		var name object.DatastorePath
		name.FromString(backing.FileName)
		datastore := s.registry.Get(*backing.Datastore).(*simulator.Datastore)
		files = append(files, s.at(datastore, name.Path))
	}
	return files
}

// diskUsing gives the device that has the file in its chain, or nil.
func (s *Store) diskUsing(devices object.VirtualDeviceList, file location) *types.VirtualDisk {
	for _, disk := range disksIn(devices) {
		if slices.ContainsFunc(s.chainOf(disk), func(link location) bool { return link.local() == file.local() }) {
			return disk
		}
	}
	return nil
}

// holdersOf includes VMs that are off.
func (s *Store) holdersOf(file location) (holders []*simulator.VirtualMachine) {
	for _, id := range s.everHeld[path.Base(file.path)] {
		if vm, gone := s.vm(id); gone == nil && s.diskUsing(s.devicesOf(vm), file) != nil {
			holders = append(holders, vm)
		}
	}
	return oldestFirst(holders)
}

// noteHolder spares holdersOf a look at every disk of every VM, which vCenter does not need either.
func (s *Store) noteHolder(vm *simulator.VirtualMachine, disks []*types.VirtualDisk) {
	for _, disk := range disks {
		for _, file := range s.chainOf(disk) {
			if name := path.Base(file.path); !slices.Contains(s.everHeld[name], vm.Self.Value) {
				s.everHeld[name] = append(s.everHeld[name], vm.Self.Value)
			}
		}
	}
}

// checkUnlocked refuses a file that a running VM has, other than the given one, which may be nil.
func (s *Store) checkUnlocked(file location, except *simulator.VirtualMachine) fault {
	for _, vm := range s.holdersOf(file) {
		if vm != except && s.isRunning(vm) && !s.habits.Defects.IgnoresLocks {
			return &types.FileLocked{FileFault: file.fileFault()}
		}
	}
	return nil
}
