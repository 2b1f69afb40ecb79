package storage

import (
	"context"

	"github.com/vmware/govmomi/simulator"
	"github.com/vmware/govmomi/vim25/types"
)

// HostConnection names a host by its ID.
type HostConnection struct {
	Host      string
	Connected bool
}

// SetHostConnection makes vCenter lose a host, and with it the host's VMs, or find them again.
func (s *Store) SetHostConnection(_ context.Context, request HostConnection) (Nothing, error) {
	host, refusal := lookUp[*simulator.HostSystem](s, reference{Type: "HostSystem", Value: request.Host})
	if refusal != nil {
		return Nothing{}, asError(refusal)
	}
	ofHost, ofVM := types.HostSystemConnectionStateNotResponding, types.VirtualMachineConnectionStateDisconnected
	if request.Connected {
		ofHost, ofVM = types.HostSystemConnectionStateConnected, types.VirtualMachineConnectionStateConnected
	}
	s.update(host, assign("runtime.connectionState", ofHost))
	for _, vm := range s.vms() {
		if s.hostOf(vm) == host {
			s.update(vm, assign("runtime.connectionState", ofVM), assign("summary.runtime.connectionState", ofVM))
		}
	}
	return Nothing{}, nil
}

func (s *Store) hostOf(vm *simulator.VirtualMachine) (host *simulator.HostSystem) {
	s.withLock(vm, func() { host = s.registry.Get(*vm.Runtime.Host).(*simulator.HostSystem) })
	return host
}

// reachableVM is for a change, which only the VM's host can make.
func (s *Store) reachableVM(id string) (*simulator.VirtualMachine, fault) {
	vm, refusal := s.vm(id)
	if refusal == nil && s.hostOf(vm).Runtime.ConnectionState != types.HostSystemConnectionStateConnected {
		refusal = &types.HostNotConnected{}
	}
	return vm, refusal
}
