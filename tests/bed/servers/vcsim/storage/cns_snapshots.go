package storage

import (
	"slices"

	cns "github.com/vmware/govmomi/cns/types"
	"github.com/vmware/govmomi/simulator"
	"github.com/vmware/govmomi/vim25/soap"
	"github.com/vmware/govmomi/vim25/types"
)

func (m *volumeManager) CnsCreateSnapshots(ctx *simulator.Context, request *cns.CnsCreateSnapshots) soap.HasFault {
	task, refusal := startChange(m.Store, ctx, "CnsCreateSnapshots", request.SnapshotSpecs, func(spec cns.CnsSnapshotCreateSpec) change {
		return change{volume: spec.VolumeId.Id, effect: func() (entry, fault) { return m.snapshotVolume(spec) }}
	})
	return answer(cns.CnsCreateSnapshotsResponse{Returnval: task}, refusal)
}

func (m *volumeManager) CnsDeleteSnapshots(ctx *simulator.Context, request *cns.CnsDeleteSnapshots) soap.HasFault {
	task, refusal := startChange(m.Store, ctx, "CnsDeleteSnapshots", request.SnapshotDeleteSpecs, func(spec cns.CnsSnapshotDeleteSpec) change {
		return change{volume: spec.VolumeId.Id, effect: func() (entry, fault) {
			return &cns.CnsSnapshotDeleteResult{SnapshotId: spec.SnapshotId}, m.deleteVolumeSnapshot(spec)
		}}
	})
	return answer(cns.CnsDeleteSnapshotsResponse{Returnval: task}, refusal)
}

func (m *volumeManager) CnsQuerySnapshots(ctx *simulator.Context, request *cns.CnsQuerySnapshots) soap.HasFault {
	filter := request.SnapshotQueryFilter
	if len(filter.SnapshotQuerySpecs) > 1 {
		return answer(cns.CnsQuerySnapshotsResponse{}, &types.InvalidArgument{InvalidProperty: "snapshotQuerySpecs"})
	}
	task, refusal := m.startQuery(ctx, "CnsQuerySnapshots", func() (any, fault) {
		entries, next, refusal := pageOf(m.querySnapshots(filter.SnapshotQuerySpecs), filter.Cursor)
		return CnsSnapshotQueryResult{entries, next}, refusal
	})
	return answer(cns.CnsQuerySnapshotsResponse{Returnval: task}, refusal)
}

// snapshotVolume does not look at the description, so a repeated call makes a second snapshot.
func (s *Store) snapshotVolume(spec cns.CnsSnapshotCreateSpec) (entry, fault) {
	row, disk, refusal := s.openBlockVolume(spec.VolumeId.Id)
	if refusal != nil {
		return nil, refusal
	}
	var id string
	if spec.SnapshotId != nil {
		if id = spec.SnapshotId.Id; !s.release.atLeast(firstWithChosenIDs) {
			return nil, &types.NotSupported{}
		}
	}
	var snapshot diskSnapshot
	if index := disk.snapshotIndex(id); index >= 0 {
		snapshot = disk.FirstClass.Snapshots[index]
	} else if snapshot, refusal = s.snapshotFCD(disk, id, spec.Description); refusal != nil {
		return nil, belowCNS(refusal)
	}
	if s.habits.LosesNextSnapshot {
		s.habits.LosesNextSnapshot = false
		return nil, &cns.CnsSnapshotCreatedFault{
			CnsFault:   because("The snapshot was taken, but the database could not record it."),
			VolumeId:   spec.VolumeId,
			SnapshotId: cns.CnsSnapshotId{Id: snapshot.ID},
			Datastore:  disk.base.datastore.Self,
		}
	}
	row.snapshots = replace(row.snapshots, snapshot, false, func(other diskSnapshot) bool { return other.ID == snapshot.ID })
	row.path = disk.top().String()
	return &cns.CnsSnapshotCreateResult{Snapshot: *row.describe(snapshot)}, nil
}

func (s *Store) deleteVolumeSnapshot(spec cns.CnsSnapshotDeleteSpec) fault {
	row, disk, refusal := s.openBlockVolume(spec.VolumeId.Id)
	if row == nil {
		return &types.NotFound{}
	}
	if refusal != nil {
		return refusal
	}
	if _, isKnown := row.snapshot(spec.SnapshotId.Id); !isKnown {
		return &types.NotFound{}
	}
	refusal = s.deleteSnapshot(disk, spec.SnapshotId.Id)
	s.follow(row, disk)
	return refusal
}

// querySnapshots lists those of all of vCenter if there is no spec.
func (s *Store) querySnapshots(specs []cns.CnsSnapshotQuerySpec) (entries []snapshotEntry) {
	rows := s.cns.volumes
	for _, spec := range specs {
		row := s.cns.find(spec.VolumeId.Id)
		if row == nil {
			unknown := &cns.CnsVolumeNotFoundFault{CnsFault: because("The volume was not found."), VolumeId: spec.VolumeId}
			return []snapshotEntry{{Error: localized(s.precise(unknown))}}
		}
		if spec.SnapshotId != nil {
			snapshot, isKnown := row.snapshot(spec.SnapshotId.Id)
			if !isKnown {
				return []snapshotEntry{{Error: localized(s.unknownSnapshot(row.id, *spec.SnapshotId))}}
			}
			return []snapshotEntry{{Snapshot: row.describe(snapshot)}}
		}
		rows = []*volume{row}
	}
	for _, row := range rows {
		for _, snapshot := range row.snapshots {
			entries = append(entries, snapshotEntry{Snapshot: row.describe(snapshot)})
		}
	}
	return entries
}

func (s *Store) unknownSnapshot(volume string, id cns.CnsSnapshotId) fault {
	return s.precise(&cns.CnsSnapshotNotFoundFault{
		CnsFault: because("The snapshot was not found."), VolumeId: volumeID(volume), SnapshotId: id,
	})
}

func (v *volume) snapshot(id string) (diskSnapshot, bool) {
	if index := slices.IndexFunc(v.snapshots, func(each diskSnapshot) bool { return each.ID == id }); index >= 0 {
		return v.snapshots[index], true
	}
	return diskSnapshot{}, false
}

func (v *volume) describe(snapshot diskSnapshot) *cns.CnsSnapshot {
	return &cns.CnsSnapshot{
		SnapshotId:  cns.CnsSnapshotId{Id: snapshot.ID},
		VolumeId:    volumeID(v.id),
		Description: snapshot.Description,
		CreateTime:  snapshot.Created,
	}
}
