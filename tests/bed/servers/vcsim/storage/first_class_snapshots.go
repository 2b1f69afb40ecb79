package storage

import (
	"cmp"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/vmware/govmomi/simulator"
	"github.com/vmware/govmomi/vim25/soap"
	"github.com/vmware/govmomi/vim25/types"
)

const snapshotsPerDisk = 32

// diskSnapshot is a snapshot of one First Class Disk.
type diskSnapshot struct {
	ID          string    `json:"id"`
	Description string    `json:"description"`
	Created     time.Time `json:"created"`
	Content     string    `json:"content"`
	// Delta names the file, beside the base, that has taken the writes since.
	Delta string `json:"delta"`
}

func (e *endpoint) RetrieveSnapshotInfo(request *types.RetrieveSnapshotInfo) soap.HasFault {
	var info types.VStorageObjectSnapshotInfo
	disk, refusal := e.openByID(request.Datastore, request.Id)
	if refusal == nil {
		for _, snapshot := range disk.FirstClass.Snapshots {
			info.Snapshots = append(info.Snapshots, types.VStorageObjectSnapshotInfoVStorageObjectSnapshot{
				Id: &types.ID{Id: snapshot.ID}, CreateTime: snapshot.Created, Description: snapshot.Description,
			})
		}
	}
	return answer(types.RetrieveSnapshotInfoResponse{Returnval: info}, refusal)
}

func (e *endpoint) VStorageObjectCreateSnapshotTask(
	ctx *simulator.Context, request *types.VStorageObjectCreateSnapshot_Task,
) soap.HasFault {
	task := e.startTask(ctx, request, e.onFCD(request.Datastore, request.Id, func(disk fcd) (any, fault) {
		snapshot, refusal := e.snapshotFCD(disk, "", request.Description)
		return types.ID{Id: snapshot.ID}, refusal
	}))
	return answer(types.VStorageObjectCreateSnapshot_TaskResponse{Returnval: task}, nil)
}

func (e *endpoint) DeleteSnapshotTask(ctx *simulator.Context, request *types.DeleteSnapshot_Task) soap.HasFault {
	task := e.startTask(ctx, request, e.onFCD(request.Datastore, request.Id, func(disk fcd) (any, fault) {
		return nil, e.deleteSnapshot(disk, request.SnapshotId.Id)
	}))
	return answer(types.DeleteSnapshot_TaskResponse{Returnval: task}, nil)
}

func (e *endpoint) CreateDiskFromSnapshotTask(ctx *simulator.Context, request *types.CreateDiskFromSnapshot_Task) soap.HasFault {
	task := e.startTask(ctx, request, e.onFCD(request.Datastore, request.Id, func(source fcd) (any, fault) {
		index := source.snapshotIndex(request.SnapshotId.Id)
		if index < 0 {
			return nil, &types.NotFound{}
		}
		disk := e.copyOf(source, source.FirstClass.Snapshots[index].Content)
		disk.FirstClass = newRegistration("", request.Name, false)
		backing := new(types.VslmCreateSpecDiskFileBackingSpec)
		backing.Datastore, backing.Path = request.Datastore, request.Path
		return e.createBySpec(disk, backing, request.Profile)
	}))
	return answer(types.CreateDiskFromSnapshot_TaskResponse{Returnval: task}, nil)
}

func (f fcd) snapshotIndex(id string) int {
	return slices.IndexFunc(f.FirstClass.Snapshots, func(each diskSnapshot) bool { return each.ID == id })
}

// snapshotFCD chooses the ID if it is empty.
func (s *Store) snapshotFCD(disk fcd, id, description string) (diskSnapshot, fault) {
	if len(disk.FirstClass.Snapshots) >= snapshotsPerDisk {
		return diskSnapshot{}, &types.TooManySnapshotLevels{}
	}
	for _, vm := range s.holdersOf(disk.base) {
		if strings.HasPrefix(backingOf(s.diskUsing(s.devicesOf(vm), disk.base)).DiskMode, "independent") &&
			!s.habits.Defects.SnapshotsIndependentDisks {
			return diskSnapshot{}, &types.InvalidState{}
		}
	}
	delta, refusal := s.createDelta(disk)
	if refusal != nil {
		return diskSnapshot{}, refusal
	}
	snapshot := diskSnapshot{cmp.Or(id, randomUUID()), description, time.Now().UTC(), s.copyContent(disk.Content), delta}
	disk.FirstClass.Snapshots = append(disk.FirstClass.Snapshots, snapshot)
	return snapshot, s.save(disk)
}

// createDelta gives the new file's name.
func (s *Store) createDelta(of fcd) (string, fault) {
	file := unusedDelta(of.base)
	delta := Disk{UUID: of.UUID, Bytes: of.Bytes, Type: types.VirtualDiskTypeThin, DeltaOf: path.Base(of.base.path)}
	return path.Base(file.path), s.create(file, delta)
}

// deleteSnapshot merges the snapshot's delta into the file beneath it.
func (s *Store) deleteSnapshot(disk fcd, id string) fault {
	index := disk.snapshotIndex(id)
	if index < 0 {
		return &types.NotFound{}
	}
	if refusal := s.remove(disk.chain()[index+1]); refusal != nil {
		return refusal
	}
	disk.FirstClass.Snapshots = slices.Delete(disk.FirstClass.Snapshots, index, index+1)
	return s.save(disk)
}

// contentAt is what a reader of the file sees, which beneath a snapshot is the past.
func contentAt(file location) string {
	disk, isFirstClass := fcdAt(file)
	if isFirstClass {
		for index, snapshot := range disk.FirstClass.Snapshots {
			if disk.chain()[index].local() == file.local() {
				return snapshot.Content
			}
		}
	}
	return disk.Content
}
