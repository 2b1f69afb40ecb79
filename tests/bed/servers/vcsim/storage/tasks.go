package storage

import (
	"context"
	"reflect"
	"slices"
	"time"

	"github.com/vmware/govmomi/simulator"
	"github.com/vmware/govmomi/vim25/mo"
	"github.com/vmware/govmomi/vim25/types"
)

// descriptionIDs are vCenter's. The simulator derives others from its Go names.
var descriptionIDs = map[string]string{
	"SearchDatastore_Task":              "host.DatastoreBrowser.search",
	"CreateVirtualDisk_Task":            "VirtualDiskManager.createVirtualDisk",
	"DeleteVirtualDisk_Task":            "VirtualDiskManager.deleteVirtualDisk",
	"ExtendVirtualDisk_Task":            "VirtualDiskManager.extendVirtualDisk",
	"CopyVirtualDisk_Task":              "VirtualDiskManager.copyVirtualDisk",
	"MoveVirtualDisk_Task":              "VirtualDiskManager.moveVirtualDisk",
	"CreateVM_Task":                     "Folder.createVm",
	"ReconfigVM_Task":                   "VirtualMachine.reconfigure",
	"RelocateVM_Task":                   "VirtualMachine.relocate",
	"CreateSnapshot_Task":               "VirtualMachine.createSnapshot",
	"RemoveAllSnapshots_Task":           "VirtualMachine.removeAllSnapshots",
	"Destroy_Task":                      "VirtualMachine.destroy",
	"DeleteVStorageObject_Task":         "vslm.vcenter.VStorageObjectManager.deleteVStorageObject",
	"CreateDisk_Task":                   "vslm.vcenter.VStorageObjectManager.createDisk",
	"CloneVStorageObject_Task":          "vslm.vcenter.VStorageObjectManager.cloneVStorageObject",
	"ExtendDisk_Task":                   "vslm.vcenter.VStorageObjectManager.extendDisk",
	"RelocateVStorageObject_Task":       "vslm.vcenter.VStorageObjectManager.relocateVStorageObject",
	"UpdateVStorageObjectPolicy_Task":   "vslm.vcenter.VStorageObjectManager.updateVStorageObjectPolicy",
	"VStorageObjectCreateSnapshot_Task": "vslm.vcenter.VStorageObjectManager.createSnapshot",
	"DeleteSnapshot_Task":               "vslm.vcenter.VStorageObjectManager.deleteSnapshot",
	"CreateDiskFromSnapshot_Task":       "vslm.vcenter.VStorageObjectManager.createDiskFromSnapshot",
	"CnsCreateVolume":                   "com.vmware.cns.tasks.createvolume",
	"CnsDeleteVolume":                   "com.vmware.cns.tasks.deletevolume",
	"CnsAttachVolume":                   "com.vmware.cns.tasks.attachvolume",
	"CnsDetachVolume":                   "com.vmware.cns.tasks.detachvolume",
	"CnsExtendVolume":                   "com.vmware.cns.tasks.extendvolume",
	"CnsUpdateVolumeMetadata":           "com.vmware.cns.tasks.updatevolume",
	"CnsRelocateVolume":                 "com.vmware.cns.tasks.relocatevolume",
	"CnsCreateSnapshots":                "com.vmware.cns.tasks.createsnapshot",
	"CnsDeleteSnapshots":                "com.vmware.cns.tasks.deletesnapshot",
	"CnsQuerySnapshots":                 "com.vmware.cns.tasks.querysnapshots",
	"CnsQueryAsync":                     "com.vmware.cns.tasks.queryasync",
	"CnsQueryVolumeInfo":                "com.vmware.cns.tasks.queryvolumeinfo",
}

// startTask runs effect under the store's lock when the schedule lets it. The simulator's own
// tasks lock their entity while they wait, which would block reads of it.
func (s *Store) startTask(ctx *simulator.Context, request any, effect func() (any, fault)) reference {
	body := reflect.ValueOf(request).Elem()
	entity := body.FieldByName("This").Interface().(reference)
	return s.startQueued(ctx, body.Type().Name(), entity, entity, effect)
}

// startQueued is for a task that may wait in the queue of another object than its entity.
func (s *Store) startQueued(ctx *simulator.Context, method string, entity, queue reference, effect func() (any, fault)) reference {
	var place turn
	if !isFromTest(ctx) {
		place = s.schedule.enqueue(method, queue)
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
		result, refusal := effect()
		s.updateGuests()
		s.update(task, outcome(result, refusal)...)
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
	task.Info.ActivationId = randomHex(4)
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
		state, detail = types.TaskInfoStateError, assign("info.error", *localized(refusal))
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

// tasksOf lists the tasks that a method has started, oldest first. An empty method stands for any.
func (s *Store) tasksOf(method string) (tasks []types.TaskInfo) {
	for _, each := range s.registry.AllReference("Task") {
		task := each.(*simulator.Task)
		s.withLock(task, func() {
			if method == "" || task.Info.Name == method {
				tasks = append(tasks, task.Info)
			}
		})
	}
	slices.SortFunc(tasks, func(a, b types.TaskInfo) int { return a.QueueTime.Compare(b.QueueTime) })
	return tasks
}

// RunningTasks gives the IDs of a method's tasks that have not ended.
func (s *Store) RunningTasks(_ context.Context, method string) ([]string, error) {
	ids := []string{}
	for _, task := range s.tasksOf(method) {
		if task.CompleteTime == nil {
			ids = append(ids, task.Key)
		}
	}
	return ids, nil
}

// ForgetTasks drops a method's tasks, as a restart of vCenter does. Their work goes on.
func (s *Store) ForgetTasks(_ context.Context, method string) (Nothing, error) {
	manager := s.registry.Get(*s.content().TaskManager).(*simulator.TaskManager)
	for _, task := range s.tasksOf(method) {
		unlist := func(owner mo.Reference, recent *[]reference) {
			s.withLock(owner, func() {
				*recent = slices.DeleteFunc(slices.Clone(*recent), func(each reference) bool { return each == task.Task })
			})
		}
		unlist(manager, &manager.RecentTask)
		if entity, ok := s.registry.Get(*task.Entity).(mo.Entity); ok {
			unlist(entity, &entity.Entity().RecentTask)
		}
		s.registry.Remove(s.newContext(), task.Task)
	}
	return Nothing{}, nil
}
