package storage

// Of the product's code, only the self-test calls the methods in this file.

import (
	"os"
	"strings"

	pbm "github.com/vmware/govmomi/pbm/types"
	"github.com/vmware/govmomi/simulator"
	"github.com/vmware/govmomi/vim25/soap"
	"github.com/vmware/govmomi/vim25/types"
)

func (e *endpoint) CreateSnapshotTask(ctx *simulator.Context, request *types.CreateSnapshot_Task) soap.HasFault {
	task := e.startTask(ctx, request, func() (any, fault) {
		_, err := e.TakeSnapshot(ctx, SnapshotSpec{VM: request.This.Value, Name: request.Name})
		return nil, systemError(err)
	})
	return answer(types.CreateSnapshot_TaskResponse{Returnval: task}, nil)
}

func (e *endpoint) RemoveAllSnapshotsTask(ctx *simulator.Context, request *types.RemoveAllSnapshots_Task) soap.HasFault {
	task := e.startTask(ctx, request, func() (any, fault) {
		_, err := e.RemoveSnapshots(ctx, request.This.Value)
		return nil, systemError(err)
	})
	return answer(types.RemoveAllSnapshots_TaskResponse{Returnval: task}, nil)
}

func systemError(err error) fault {
	if err == nil {
		return nil
	}
	return &types.SystemError{Reason: err.Error()}
}

func (e *endpoint) DeleteDirectory(ctx *simulator.Context, request *types.DeleteDirectory) soap.HasFault {
	return answer(types.DeleteDirectoryResponse{}, e.deleteNamespace(ctx, request.DatastorePath))
}

// deleteNamespace takes the folder's path by its UUID, and refuses one that is not empty.
func (s *Store) deleteNamespace(ctx *simulator.Context, stablePath string) fault {
	for _, datastore := range s.datastores() {
		uuid, isOnIt := strings.CutPrefix(stablePath, mountPoint(datastore))
		if !isOnIt || !isVSAN(datastore) {
			continue
		}
		if refusal := s.guard.Require(ctx, datastore.Self, "Datastore.Config"); refusal != nil {
			return refusal
		}
		top := s.at(datastore, ".")
		entries, _ := os.ReadDir(top.local())
		for _, entry := range entries {
			alias := top.child(entry.Name())
			if target, _ := os.Readlink(alias.local()); target == uuid {
				if os.Remove(top.child(uuid).local()) != nil {
					return &types.CannotDeleteFile{FileFault: alias.fileFault()}
				}
				return systemError(os.Remove(alias.local()))
			}
		}
	}
	return &types.FileNotFound{FileFault: types.FileFault{File: stablePath}}
}

// PbmQueryAssociatedProfile knows only First Class Disks.
func (m *profileManager) PbmQueryAssociatedProfile(request *pbm.PbmQueryAssociatedProfile) soap.HasFault {
	var response pbm.PbmQueryAssociatedProfileResponse
	if request.Entity.ObjectType != string(pbm.PbmObjectTypeVirtualDiskUUID) {
		return answer(response, &types.NotSupported{})
	}
	disk, refusal := m.findByID(request.Entity.Key)
	if id := m.policyNamed(disk.Policy).id; id != "" {
		response.Returnval = []pbm.PbmProfileId{{UniqueId: id}}
	}
	return answer(response, refusal)
}
