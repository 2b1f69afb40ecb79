package storage

import (
	cns "github.com/vmware/govmomi/cns/types"
	"github.com/vmware/govmomi/simulator"
	"github.com/vmware/govmomi/vim25/soap"
	"github.com/vmware/govmomi/vim25/types"
)

func (m *volumeManager) CnsDeleteVolume(ctx *simulator.Context, request *cns.CnsDeleteVolume) soap.HasFault {
	task, refusal := startChange(m.Store, ctx, "CnsDeleteVolume", request.VolumeIds, func(id cns.CnsVolumeId) change {
		return change{volume: id.Id, effect: func() (entry, fault) { return nil, m.deleteVolume(id.Id, request.DeleteDisk) }}
	})
	return answer(cns.CnsDeleteVolumeResponse{Returnval: task}, refusal)
}

func (m *volumeManager) CnsExtendVolume(ctx *simulator.Context, request *cns.CnsExtendVolume) soap.HasFault {
	task, refusal := startChange(m.Store, ctx, "CnsExtendVolume", request.ExtendSpecs, func(spec cns.CnsVolumeExtendSpec) change {
		return change{volume: spec.VolumeId.Id, effect: func() (entry, fault) { return nil, m.extendVolume(spec) }}
	})
	return answer(cns.CnsExtendVolumeResponse{Returnval: task}, refusal)
}

func (m *volumeManager) CnsUpdateVolumeMetadata(ctx *simulator.Context, request *cns.CnsUpdateVolumeMetadata) soap.HasFault {
	plan := func(spec cns.CnsVolumeMetadataUpdateSpec) change {
		// Only the database changes, so the task waits for no VM.
		return change{volume: spec.VolumeId.Id, vm: &reference{}, effect: func() (entry, fault) { return nil, m.updateMetadata(spec) }}
	}
	task, refusal := startChange(m.Store, ctx, "CnsUpdateVolumeMetadata", request.UpdateSpecs, plan)
	return answer(cns.CnsUpdateVolumeMetadataResponse{Returnval: task}, refusal)
}

func (m *volumeManager) CnsRelocateVolume(ctx *simulator.Context, request *cns.CnsRelocateVolume) soap.HasFault {
	task, refusal := startChange(m.Store, ctx, "CnsRelocateVolume", request.RelocateSpecs, func(each cns.BaseCnsVolumeRelocateSpec) change {
		spec, isBlock := each.(*cns.CnsBlockVolumeRelocateSpec)
		if !isBlock {
			return change{denial: &types.InvalidArgument{InvalidProperty: "relocateSpecs"}}
		}
		planned := change{
			volume: spec.VolumeId.Id,
			denial: m.guard.Require(ctx, spec.Datastore, fileManagement, "Datastore.AllocateSpace"),
			effect: func() (entry, fault) { return nil, m.relocateVolume(spec) },
		}
		if vm := m.vmOf(planned); vm.Value != "" {
			planned.denial = firstFault(planned.denial, m.guard.Require(ctx, vm, "Resource.ColdMigrate", "Resource.HotMigrate"))
			m.cns.relocating[vm]++
			planned.ended = func() { m.cns.relocating[vm]-- }
		}
		return planned
	})
	return answer(cns.CnsRelocateVolumeResponse{Returnval: task}, refusal)
}

func (s *Store) deleteVolume(id string, deletesDisk bool) fault {
	row, disk, refusal := s.openVolume(id)
	_, isDiskGone := refusal.(*types.NotFound)
	switch {
	case row == nil:
		return &types.NotFound{}
	case !deletesDisk:
		refusal = nil
	case isDiskGone:
		// The row goes, and the caller still hears that there was nothing to delete.
	case refusal != nil:
		return belowCNS(refusal)
	case row.isShare():
		delete(s.cns.shares, id)
	case len(s.holdersOf(disk.base)) > 0:
		return &types.ResourceInUse{Type: "Datastore", Name: id}
	case len(disk.FirstClass.Snapshots) > 0:
		return new(because("A volume that has snapshots cannot be deleted."))
	default:
		refusal = belowCNS(s.removeFCD(disk))
	}
	s.cns.forget(id)
	return refusal
}

func (s *Store) extendVolume(spec cns.CnsVolumeExtendSpec) fault {
	row, disk, refusal := s.openVolume(spec.VolumeId.Id)
	switch {
	case refusal != nil:
		return refusal
	case spec.CapacityInMb < row.megabytes:
		return &types.InvalidArgument{InvalidProperty: "capacityInMb"}
	case !row.isShare():
		if refusal := s.extendFCD(disk, spec.CapacityInMb); refusal != nil {
			return belowCNS(refusal)
		}
	}
	row.megabytes = spec.CapacityInMb
	return nil
}

func (s *Store) updateMetadata(spec cns.CnsVolumeMetadataUpdateSpec) fault {
	row := s.cns.find(spec.VolumeId.Id)
	if row == nil {
		return s.unknownVolume(spec.VolumeId.Id)
	}
	if refusal := checkMetadata(spec.Metadata); refusal != nil {
		return refusal
	}
	seen := map[string]bool{}
	for _, each := range spec.Metadata.EntityMetadata {
		kind := each.(*cns.CnsKubernetesEntityMetadata).EntityType
		if seen[kind] {
			return &types.InvalidArgument{InvalidProperty: "entityMetadata"}
		}
		seen[kind] = true
	}
	row.merge(spec.Metadata)
	return nil
}

func (s *Store) relocateVolume(spec *cns.CnsBlockVolumeRelocateSpec) fault {
	row, disk, refusal := s.openBlockVolume(spec.VolumeId.Id)
	if refusal != nil {
		return refusal
	}
	moved, refusal := s.relocateFCD(disk, spec.Datastore, "", spec.Profile)
	switch refusal.(type) {
	case nil:
		s.follow(row, moved)
		return nil
	case *types.AlreadyExists, *types.InvalidArgument:
		return refusal
	}
	return belowCNS(refusal)
}
