package storage

import (
	"slices"

	cns "github.com/vmware/govmomi/cns/types"
	"github.com/vmware/govmomi/simulator"
	"github.com/vmware/govmomi/vim25/soap"
	"github.com/vmware/govmomi/vim25/types"
)

const (
	blockType   = "BLOCK"
	fileType    = "FILE"
	longestName = 80
)

func (m *volumeManager) CnsCreateVolume(ctx *simulator.Context, request *cns.CnsCreateVolume) soap.HasFault {
	task, refusal := startChange(m.Store, ctx, "CnsCreateVolume", request.CreateSpecs, func(spec cns.CnsVolumeCreateSpec) change {
		return change{denial: m.requireToCreate(ctx, spec), effect: func() (entry, fault) { return m.createVolume(spec) }}
	})
	return answer(cns.CnsCreateVolumeResponse{Returnval: task}, refusal)
}

func (s *Store) requireToCreate(ctx *simulator.Context, spec cns.CnsVolumeCreateSpec) fault {
	var touched []*simulator.Datastore
	for _, candidate := range spec.Datastores {
		if datastore, missing := s.datastore(candidate.Value); missing == nil {
			touched = append(touched, datastore)
		}
	}
	if backing, ok := spec.BackingObjectDetails.(*cns.CnsBlockBackingDetails); ok && namesDisk(backing) {
		if file, missing := s.fileToRegister(backing); missing == nil {
			touched = append(touched, file.datastore)
		}
	}
	for _, datastore := range touched {
		if refusal := s.requireOnStorage(ctx, datastore, spec.VolumeType == fileType); refusal != nil {
			return refusal
		}
	}
	return nil
}

// createVolume does not look at the name: CNS lets any number of volumes have one.
func (s *Store) createVolume(spec cns.CnsVolumeCreateSpec) (entry, fault) {
	switch {
	case spec.Name == "" || len(spec.Name) > longestName:
		return nil, &types.InvalidArgument{InvalidProperty: "name"}
	case spec.VolumeId != nil && !s.release.atLeast(firstWithChosenIDs),
		spec.VolumeSource != nil && !s.release.atLeast(firstWithSnapshots):
		return nil, &types.NotSupported{}
	}
	if refusal := checkMetadata(spec.Metadata); refusal != nil {
		return nil, refusal
	}
	result := &cns.CnsVolumeCreateResult{Name: spec.Name}
	row, refusal := s.backVolume(spec, result)
	if refusal != nil {
		return result, refusal
	}
	if s.cns.find(row.id) == nil {
		row.name, row.lagging = spec.Name, s.habits.Lags
		s.cns.volumes = append(s.cns.volumes, row)
	}
	row.merge(spec.Metadata)
	result.VolumeId = volumeID(row.id)
	return result, nil
}

// backVolume makes or finds the disk or the share, and notes in the result where it could go.
func (s *Store) backVolume(spec cns.CnsVolumeCreateSpec, result *cns.CnsVolumeCreateResult) (*volume, fault) {
	switch backing := spec.BackingObjectDetails.(type) {
	case *cns.CnsBlockBackingDetails:
		switch {
		case spec.VolumeType != blockType:
			return nil, &types.InvalidArgument{InvalidProperty: "volumeType"}
		case !namesDisk(backing):
			return s.createBlockVolume(spec, backing.CapacityInMb, result)
		case len(spec.Datastores) > 0:
			return nil, &types.InvalidArgument{InvalidProperty: "datastores"}
		}
		return s.registerBlockVolume(spec.Name, backing)
	case *cns.CnsVsanFileShareBackingDetails:
		switch {
		case spec.VolumeType != fileType || spec.VolumeSource != nil:
			return nil, &types.InvalidArgument{InvalidProperty: "volumeType"}
		case backing.BackingFileId != "":
			return s.registerShare(backing.BackingFileId)
		}
		return s.createShare(spec, backing.CapacityInMb, result)
	}
	return nil, &types.InvalidArgument{InvalidProperty: "backingObjectDetails"}
}

func namesDisk(backing *cns.CnsBlockBackingDetails) bool {
	return backing.BackingDiskId != "" || backing.BackingDiskUrlPath != ""
}

func (s *Store) createBlockVolume(spec cns.CnsVolumeCreateSpec, megabytes int64, result *cns.CnsVolumeCreateResult) (*volume, fault) {
	var id string
	if spec.VolumeId != nil {
		id = spec.VolumeId.Id
	}
	if row := s.cns.find(id); row != nil {
		if !slices.Contains(spec.Datastores, row.datastore.Self) {
			return nil, &cns.CnsVolumeAlreadyExistsFault{
				CnsFault: because("The volume exists on another datastore."), VolumeId: volumeID(id), Datastore: row.datastore.Self,
			}
		}
		result.PlacementResults = []cns.CnsPlacementResult{{Datastore: row.datastore.Self}}
		return row, nil
	}
	disk, suits, refusal := s.diskToCreate(spec.VolumeSource, megabytes)
	if refusal == nil {
		disk, refusal = s.withProfile(disk, spec.Profile)
	}
	if refusal != nil {
		return nil, refusal
	}
	datastore, refusal := s.place(spec.Datastores, disk, suits, result)
	if refusal != nil {
		return nil, refusal
	}
	disk.FirstClass = newRegistration(id, spec.Name, true)
	created, refusal := s.createFCD(datastore, "", disk)
	if refusal != nil {
		return nil, belowCNS(refusal)
	}
	row := new(volume)
	s.follow(row, created)
	return row, nil
}

// diskToCreate is blank, or a snapshot's copy, which has the size of its source and stays on its datastore.
func (s *Store) diskToCreate(source cns.BaseCnsVolumeSource, megabytes int64) (Disk, func(*simulator.Datastore) bool, fault) {
	if megabytes < 1 {
		return Disk{}, nil, &types.InvalidArgument{InvalidProperty: "capacityInMb"}
	}
	if source == nil {
		return newDisk(megabytes*mib, types.VirtualDiskTypeThin), func(*simulator.Datastore) bool { return true }, nil
	}
	wanted, ok := source.(*cns.CnsSnapshotVolumeSource)
	if !ok {
		return Disk{}, nil, &types.InvalidArgument{InvalidProperty: "volumeSource"}
	}
	row, origin, refusal := s.openBlockVolume(wanted.VolumeId.Id)
	if refusal != nil {
		return Disk{}, nil, refusal
	}
	snapshot, isKnown := row.snapshot(wanted.SnapshotId.Id)
	switch {
	case !isKnown || origin.snapshotIndex(snapshot.ID) < 0:
		return Disk{}, nil, s.unknownSnapshot(row.id, wanted.SnapshotId)
	case megabytes*mib != origin.Bytes:
		return Disk{}, nil, &types.InvalidArgument{InvalidProperty: "capacityInMb"}
	}
	isHome := func(datastore *simulator.Datastore) bool {
		return datastore.Summary.Url == origin.base.datastore.Summary.Url
	}
	return s.copyOf(origin, snapshot.Content), isHome, nil
}

// place chooses the candidate with the most free space. It is the only one without a fault in the result.
func (s *Store) place(
	candidates []reference, disk Disk, suits func(*simulator.Datastore) bool, result *cns.CnsVolumeCreateResult,
) (chosen *simulator.Datastore, _ fault) {
	if len(candidates) == 0 {
		return nil, &types.InvalidArgument{InvalidProperty: "datastores"}
	}
	obstacles := map[reference]fault{}
	for _, candidate := range candidates {
		datastore, refusal := s.datastore(candidate.Value)
		if refusal != nil {
			return nil, refusal
		}
		obstacles[candidate] = s.obstacleOn(datastore, disk, suits)
		if obstacles[candidate] == nil && (chosen == nil || datastore.Summary.FreeSpace > chosen.Summary.FreeSpace) {
			chosen = datastore
		}
	}
	for _, candidate := range candidates {
		placement := cns.CnsPlacementResult{Datastore: candidate}
		if chosen == nil || candidate != chosen.Self {
			obstacle := firstFault(obstacles[candidate], new(because("Another datastore ranks higher.")))
			placement.PlacementFaults = []*types.LocalizedMethodFault{localized(obstacle)}
		}
		result.PlacementResults = append(result.PlacementResults, placement)
	}
	if chosen == nil {
		refusal := because("None of the datastores can take the volume.")
		refusal.FaultCause = localized(obstacles[candidates[0]])
		return nil, &refusal
	}
	return chosen, nil
}

func (s *Store) obstacleOn(datastore *simulator.Datastore, disk Disk, suits func(*simulator.Datastore) bool) fault {
	switch summary := datastore.Summary; {
	case !summary.Accessible:
		return checkAccessible(datastore)
	case summary.MaintenanceMode == string(types.DatastoreSummaryMaintenanceModeStateInMaintenance), !suits(datastore):
		return &types.InvalidDatastore{Datastore: &datastore.Self, Name: datastore.Name}
	case !s.policyNamed(disk.Policy).allows(datastore):
		return new(because("The datastore does not satisfy the storage policy."))
	case summary.FreeSpace < max(disk.allocated(), mib):
		return &types.NoDiskSpace{Datastore: datastore.Name}
	}
	return nil
}

func (s *Store) fileToRegister(backing *cns.CnsBlockBackingDetails) (location, fault) {
	if backing.BackingDiskId != "" {
		disk, refusal := s.findByID(backing.BackingDiskId)
		return disk.base, refusal
	}
	file, refusal := s.fileAtURL(backing.BackingDiskUrlPath)
	if _, isMissing := refusal.(*types.FileNotFound); isMissing {
		refusal = &types.NotFound{}
	}
	return file, refusal
}

func (s *Store) registerBlockVolume(name string, backing *cns.CnsBlockBackingDetails) (*volume, fault) {
	file, refusal := s.fileToRegister(backing)
	if refusal != nil {
		return nil, refusal
	}
	disk, isFirstClass := fcdAt(file)
	if !isFirstClass {
		if disk, refusal = s.registerFile(file, name); refusal != nil {
			return nil, belowCNS(refusal)
		}
	}
	if s.cns.find(disk.id()) != nil {
		return nil, alreadyRegistered(disk.id())
	}
	if backing.BackingDiskId == "" && s.release.atLeast(firstToProtectRegistered) {
		disk.FirstClass.KeepAfterDeleteVM = true
		refusal = s.write(disk.base, disk.Disk)
	}
	row := &volume{snapshots: disk.FirstClass.Snapshots}
	s.follow(row, disk)
	return row, belowCNS(refusal)
}

func alreadyRegistered(id string) fault {
	return &cns.CnsAlreadyRegisteredFault{CnsFault: because("The volume is already registered."), VolumeId: volumeID(id)}
}
