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
		"add-controller":        operation(store.AddController),
		"attach":                operation(store.Attach),
		"detach":                operation(store.Detach),
		"move-attached":         operation(store.MoveAttached),
		"rewire":                operation(store.Rewire),
		"boot-from":             operation(store.BootFrom),
		"take-snapshot":         operation(store.TakeSnapshot),
		"remove-snapshots":      operation(store.RemoveSnapshots),
		"hold-tasks":            operation(store.HoldTasks),
		"release-tasks":         operation(store.ReleaseTasks),
		"held-tasks":            operation(store.HeldTasks),
		"set-task-duration":     operation(store.SetTaskDuration),
	} {
		mux.HandleFunc("/control/"+name, func(w http.ResponseWriter, r *http.Request) {
			store.Lock()
			defer store.Unlock()
			handler(w, r)
		})
	}
}
