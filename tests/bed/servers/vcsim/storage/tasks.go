package storage

import (
	"fmt"
	"reflect"
	"time"

	"github.com/vmware/govmomi/simulator"
	"github.com/vmware/govmomi/vim25/types"
)

// descriptionIDs are vCenter's. The simulator derives others from its Go names.
var descriptionIDs = map[string]string{
	"SearchDatastore_Task":      "host.DatastoreBrowser.search",
	"CreateVirtualDisk_Task":    "VirtualDiskManager.createVirtualDisk",
	"DeleteVirtualDisk_Task":    "VirtualDiskManager.deleteVirtualDisk",
	"ExtendVirtualDisk_Task":    "VirtualDiskManager.extendVirtualDisk",
	"CopyVirtualDisk_Task":      "VirtualDiskManager.copyVirtualDisk",
	"MoveVirtualDisk_Task":      "VirtualDiskManager.moveVirtualDisk",
	"CreateVM_Task":             "Folder.createVm",
	"ReconfigVM_Task":           "VirtualMachine.reconfigure",
	"RelocateVM_Task":           "VirtualMachine.relocate",
	"Destroy_Task":              "VirtualMachine.destroy",
	"DeleteVStorageObject_Task": "vslm.vcenter.VStorageObjectManager.deleteVStorageObject",
}

// startTask runs effect under the store's lock when the schedule lets it. The simulator's own
// tasks lock their entity while they wait, which would block reads of it.
func (s *Store) startTask(ctx *simulator.Context, request any, effect func() (any, fault)) reference {
	body := reflect.ValueOf(request).Elem()
	method, entity := body.Type().Name(), body.FieldByName("This").Interface().(reference)
	var place turn
	if !isFromTest(ctx) {
		place = s.schedule.enqueue(method, entity)
	}
	task := s.publishTask(method, entity, ctx.Session.UserName, place.isQueued())

	go func() {
		if place.isQueued() {
			<-place.predecessor
			s.update(task, assign("info.startTime", time.Now()), assign("info.state", types.TaskInfoStateRunning))
		}
		s.pace(place)
		s.Lock()
		defer s.Unlock()
		s.update(task, outcome(effect())...)
		s.schedule.leave(place)
	}()
	return task.Self
}

func (s *Store) publishTask(method string, entity reference, user string, queued bool) *simulator.Task {
	task := simulator.CreateTask(entity, method, nil)
	task.Self = reference{Type: "Task", Value: "task-" + randomHex(6)}
	task.Info.Key, task.Info.Task = task.Self.Value, task.Self
	task.Info.Name, task.Info.DescriptionId = method, descriptionIDs[method]
	task.Info.Reason = &types.TaskReasonUser{UserName: user}
	if !queued {
		task.Info.State, task.Info.StartTime = types.TaskInfoStateRunning, new(time.Now())
	}
	// This appends to the entity's recentTask.
	s.withLock(entity, func() { s.registry.Put(task) })
	return task
}

func outcome(result any, refusal fault) []types.PropertyChange {
	state, detail := types.TaskInfoStateSuccess, assign("info.result", result)
	if refusal != nil {
		localized := types.LocalizedMethodFault{Fault: refusal, LocalizedMessage: fmt.Sprintf("%T", refusal)}
		state, detail = types.TaskInfoStateError, assign("info.error", localized)
	}
	return []types.PropertyChange{assign("info.completeTime", time.Now()), detail, assign("info.state", state)}
}

// awaitStock gives the outcome of a task that the simulator's own code runs.
func (s *Store) awaitStock(started reference) (any, fault) {
	task := s.registry.Get(started).(*simulator.Task)
	for ; ; time.Sleep(50 * time.Microsecond) {
		var info types.TaskInfo
		s.withLock(task, func() { info = task.Info })
		switch info.State {
		case types.TaskInfoStateSuccess:
			return info.Result, nil
		case types.TaskInfoStateError:
			return nil, info.Error.Fault
		}
	}
}
