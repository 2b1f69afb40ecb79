package main

import (
	"net/http"

	"testbed/servers/vcsim/storage"
)

// mountStorageControl adds the operations that exist only with strict storage.
func mountStorageControl(mux *http.ServeMux, store *storage.Store) {
	for name, handler := range map[string]http.HandlerFunc{
		"create-datastore":      operation(store.CreateDatastore),
		"change-datastore":      operation(store.ChangeDatastore),
		"change-mount":          operation(store.ChangeMount),
		"fill-stock-datastores": operation(store.FillStockDatastores),
		"create-policy":         operation(store.CreatePolicy),
		"create-disk":           operation(store.CreateDiskFile),
		"delete-disk":           operation(store.DeleteDiskFile),
		"find-disk":             operation(store.FindDiskFile),
		"list-disks":            operation(store.DiskFiles),
		"hardware":              operation(store.HardwareOf),
		"connect-guest":         operation(store.ConnectGuest),
		"withhold-disks":        operation(store.WithholdDisks),
		"data-file":             operation(store.DataFile),
		"add-controller":        operation(store.AddController),
		"attach":                operation(store.Attach),
		"detach":                operation(store.Detach),
		"move-attached":         operation(store.MoveAttached),
		"rewire":                operation(store.Rewire),
		"boot-from":             operation(store.BootFrom),
		"take-snapshot":         operation(store.TakeSnapshot),
		"remove-snapshots":      operation(store.RemoveSnapshots),
		"set-host-connection":   operation(store.SetHostConnection),
		"hold-tasks":            operation(store.HoldTasks),
		"release-tasks":         operation(store.ReleaseTasks),
		"held-tasks":            operation(store.HeldTasks),
		"set-task-duration":     operation(store.SetTaskDuration),
		"forget-tasks":          operation(store.ForgetTasks),
		"running-tasks":         operation(store.RunningTasks),
		"list-fcds":             operation(store.FCDs),
		"create-fcd":            operation(store.CreateFCD),
		"register-fcd":          operation(store.RegisterFCD),
		"delete-fcd":            operation(store.DeleteFCD),
		"move-fcd":              operation(store.MoveFCD),
		"attach-fcd":            operation(store.AttachFCD),
		"detach-fcd":            operation(store.DetachFCD),
		"snapshot-fcd":          operation(store.SnapshotFCD),
		"track-changes":         operation(store.TrackChanges),
		"read-content":          operation(store.ReadContent),
		"write-content":         operation(store.WriteContent),
		"list-volumes":          operation(store.Volumes),
		"create-volume":         operation(store.CreateVolume),
		"forget-volume":         operation(store.ForgetVolume),
		"sync-volumes":          operation(store.SyncVolumes),
		"enable-file-service":   operation(store.EnableFileService),
		"set-habits":            operation(store.SetHabits),
		"fail-next":             operation(store.FailNext),
	} {
		mux.HandleFunc("/control/"+name, func(w http.ResponseWriter, r *http.Request) {
			store.Lock()
			defer store.Unlock()
			handler(w, r)
		})
	}
}
