package storage

import (
	"slices"

	"github.com/vmware/govmomi/simulator"
	"github.com/vmware/govmomi/vim25/types"
)

// listOnDatastores keeps Datastore.vm true to a VM's disks. The simulator lists a VM on the datastore
// of its configuration files, and that entry stays.
func (s *Store) listOnDatastores(vm *simulator.VirtualMachine, disks []*types.VirtualDisk) {
	var used []reference
	s.withLock(vm, func() { used = slices.Clone(vm.Datastore) })
	for _, disk := range disks {
		for _, file := range s.chainOf(disk) {
			used = append(used, file.datastore.Self)
		}
	}
	exists := s.registry.Get(vm.Self) != nil
	for _, datastore := range s.datastores() {
		s.withLock(datastore, func() {
			isListed, isUsed := slices.Contains(datastore.Vm, vm.Self), exists && slices.Contains(used, datastore.Self)
			if isUsed && !isListed {
				datastore.Vm = append(slices.Clone(datastore.Vm), vm.Self)
			} else if isListed && !isUsed {
				datastore.Vm = slices.DeleteFunc(slices.Clone(datastore.Vm), func(other reference) bool { return other == vm.Self })
			}
		})
	}
}
