package storage

import (
	"github.com/vmware/govmomi/pbm"
	"github.com/vmware/govmomi/pbm/methods"
	"github.com/vmware/govmomi/pbm/types"
	"github.com/vmware/govmomi/simulator"
	"github.com/vmware/govmomi/vim25/soap"
	vim "github.com/vmware/govmomi/vim25/types"
)

const (
	storageResource     = "STORAGE"
	requirementCategory = "REQUIREMENT"
)

// Like endpoint, these are called under the store's lock.
type (
	profileManager  struct{ *Store }
	placementSolver struct{ *Store }
)

// policyEndpoint holds objects that take the place of the simulator's, by having their references.
func (s *Store) policyEndpoint() *simulator.Registry {
	objects := simulator.NewRegistry()
	objects.Namespace, objects.Path = pbm.Namespace, pbm.Path
	objects.Put(&profileManager{s})
	objects.Put(&placementSolver{s})
	return objects
}

func (*profileManager) Reference() reference {
	return reference{Type: "PbmProfileProfileManager", Value: "ProfileManager"}
}

func (*placementSolver) Reference() reference {
	return reference{Type: "PbmPlacementSolver", Value: "placementSolver"}
}

func (m *profileManager) PbmQueryProfile(request *types.PbmQueryProfile) soap.HasFault {
	var ids []types.PbmProfileId
	category := request.ProfileCategory
	if request.ResourceType.ResourceType == storageResource && (category == "" || category == requirementCategory) {
		for _, each := range m.policies {
			ids = append(ids, types.PbmProfileId{UniqueId: each.id})
		}
	}
	return &methods.PbmQueryProfileBody{Res: &types.PbmQueryProfileResponse{Returnval: ids}}
}

func (m *profileManager) PbmRetrieveContent(request *types.PbmRetrieveContent) soap.HasFault {
	var profiles []types.BasePbmProfile
	for _, id := range request.ProfileIds {
		found, refusal := m.policy(id.UniqueId)
		if refusal != nil {
			return &methods.PbmRetrieveContentBody{Fault_: soapFault(refusal)}
		}
		profiles = append(profiles, &types.PbmCapabilityProfile{
			PbmProfile:      types.PbmProfile{ProfileId: id, Name: found.name},
			ProfileCategory: requirementCategory,
			ResourceType:    types.PbmProfileResourceType{ResourceType: storageResource},
			Constraints:     &types.PbmCapabilityConstraints{},
		})
	}
	return &methods.PbmRetrieveContentBody{Res: &types.PbmRetrieveContentResponse{Returnval: profiles}}
}

func (p *placementSolver) PbmCheckRequirements(request *types.PbmCheckRequirements) soap.HasFault {
	hubs := request.HubsToSearch
	if hubs == nil {
		for _, datastore := range p.datastores() {
			hubs = append(hubs, types.PbmPlacementHub{HubType: datastore.Self.Type, HubId: datastore.Self.Value})
		}
	}
	results := make([]types.PbmPlacementCompatibilityResult, len(hubs))
	for index, hub := range hubs {
		mismatches, refusal := p.mismatches(hub, request.PlacementSubjectRequirement)
		if refusal != nil {
			return &methods.PbmCheckRequirementsBody{Fault_: soapFault(refusal)}
		}
		results[index] = types.PbmPlacementCompatibilityResult{Hub: hub, Error: mismatches}
	}
	return &methods.PbmCheckRequirementsBody{Res: &types.PbmCheckRequirementsResponse{Returnval: results}}
}

// PbmCheckCompatibility is the older form of the same question.
func (p *placementSolver) PbmCheckCompatibility(request *types.PbmCheckCompatibility) soap.HasFault {
	requirement := &types.PbmPlacementCapabilityProfileRequirement{ProfileId: request.Profile}
	body := p.PbmCheckRequirements(&types.PbmCheckRequirements{
		HubsToSearch:                request.HubsToSearch,
		PlacementSubjectRequirement: []types.BasePbmPlacementRequirement{requirement},
	}).(*methods.PbmCheckRequirementsBody)
	if body.Fault_ != nil {
		return body
	}
	return answer(types.PbmCheckCompatibilityResponse{Returnval: body.Res.Returnval}, nil)
}

func (p *placementSolver) mismatches(
	hub types.PbmPlacementHub, requirements []types.BasePbmPlacementRequirement,
) (found []vim.LocalizedMethodFault, _ fault) {
	datastore, refusal := lookUp[*simulator.Datastore](p.Store, reference{Type: hub.HubType, Value: hub.HubId})
	if refusal != nil {
		return nil, &vim.InvalidArgument{InvalidProperty: "hubsToSearch"}
	}
	for _, requirement := range requirements {
		named, ok := requirement.(*types.PbmPlacementCapabilityProfileRequirement)
		if !ok {
			return nil, &vim.NotSupported{}
		}
		required, refusal := p.policy(named.ProfileId.UniqueId)
		if refusal != nil {
			return nil, refusal
		}
		if !required.accepts(datastore) {
			found = append(found, vim.LocalizedMethodFault{
				Fault:            &types.PbmCompatibilityCheckFault{Hub: hub},
				LocalizedMessage: "The datastore does not satisfy the policy.",
			})
		}
	}
	return found, nil
}
