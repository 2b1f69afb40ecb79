package storage

import (
	"context"
	"slices"

	"github.com/vmware/govmomi/simulator"
	"github.com/vmware/govmomi/vim25/types"
)

const inlinePolicyKey = "com.vmware.vim.sps"

type policy struct {
	id, name string
	accepts  func(*simulator.Datastore) bool
}

// PolicySpec names a policy and the IDs of the datastores that satisfy it.
type PolicySpec struct {
	Name       string
	Datastores []string
}

// defaultPolicy is there because no vCenter is without policies.
func defaultPolicy() policy {
	return policy{id: randomUUID(), name: "vSAN Default Storage Policy", accepts: isVSAN}
}

// CreatePolicy returns the policy's ID.
func (s *Store) CreatePolicy(_ context.Context, spec PolicySpec) (string, error) {
	created := policy{id: randomUUID(), name: spec.Name, accepts: func(datastore *simulator.Datastore) bool {
		return slices.Contains(spec.Datastores, datastore.Self.Value)
	}}
	s.policies = append(s.policies, created)
	return created.id, nil
}

func (s *Store) policy(id string) (policy, fault) {
	index := slices.IndexFunc(s.policies, func(each policy) bool { return each.id == id })
	if index < 0 {
		return policy{}, &types.InvalidArgument{InvalidProperty: "profileId"}
	}
	return s.policies[index], nil
}

// policyNamed gives the zero policy for a disk that has none.
func (s *Store) policyNamed(name string) policy {
	if index := slices.IndexFunc(s.policies, func(each policy) bool { return each.name == name }); index >= 0 {
		return s.policies[index]
	}
	return policy{}
}

func (p policy) allows(datastore *simulator.Datastore) bool {
	return p.accepts == nil || p.accepts(datastore)
}

// withProfile notes what a new disk is made with. It allows an incompatible datastore, so that tests
// can see a wrong placement.
func (s *Store) withProfile(disk Disk, specs []types.BaseVirtualMachineProfileSpec) (Disk, fault) {
	for _, spec := range specs {
		defined, ok := spec.(*types.VirtualMachineDefinedProfileSpec)
		switch {
		case !ok:
		case defined.ProfileId != "":
			named, refusal := s.policy(defined.ProfileId)
			if refusal != nil {
				return disk, refusal
			}
			disk.Policy = named.name
		case defined.ProfileData != nil && defined.ProfileData.ExtensionKey == inlinePolicyKey:
			disk.ProfileData = defined.ProfileData.ObjectData
		default:
			return disk, &types.InvalidArgument{InvalidProperty: "profile"}
		}
	}
	return disk, nil
}
