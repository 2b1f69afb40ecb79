package main

import (
	"context"
	"encoding/json"
	"net/http"
	"sync"

	"github.com/vmware/govmomi/simulator"
	"github.com/vmware/govmomi/vim25"
)

// nothing is the request or reply of an operation that has none.
type nothing struct{}

// mountControl serves each operation as POST /control/<name>, with JSON both ways.
func mountControl(service *simulator.Service, logins *logins) error {
	client, err := vim25.NewClient(context.Background(), service)
	if err != nil {
		return err
	}
	inventory := &inventory{registry: service.Context.Map, client: client}

	// One at a time, so that a count never includes the login of another operation.
	var turn sync.Mutex
	for name, handler := range map[string]http.HandlerFunc{
		"find":          operation(inventory.find),
		"rename":        operation(inventory.rename),
		"create-folder": operation(inventory.createFolder),
		"create-vms":    operation(inventory.createVMs),
		"list-vms":      operation(inventory.listVMs),
		"change-vm":     operation(inventory.changeVM),
		"relocate-vm":   operation(inventory.relocateVM),
		"unregister-vm": operation(inventory.unregisterVM),
		"destroy-vm":    operation(inventory.destroyVM),
		"tag":           operation(logins.attachTag),
		"untag":         operation(logins.detachTag),
		"set-account":   operation(logins.setAccount),
		"end-sessions":  operation(logins.endSessions),
		"clone-ticket":  operation(logins.cloneTicket),
		"usage":         operation(logins.usage),
	} {
		service.ServeMux.HandleFunc("/control/"+name, func(w http.ResponseWriter, r *http.Request) {
			turn.Lock()
			defer turn.Unlock()
			handler(w, r)
		})
	}
	return nil
}

func operation[Request, Reply any](run func(context.Context, Request) (Reply, error)) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		var request Request
		decoder := json.NewDecoder(r.Body)
		decoder.DisallowUnknownFields()
		if err := decoder.Decode(&request); err != nil {
			http.Error(w, err.Error(), http.StatusBadRequest)
			return
		}
		reply, err := run(r.Context(), request)
		if err != nil {
			http.Error(w, err.Error(), http.StatusUnprocessableEntity)
			return
		}
		_ = json.NewEncoder(w).Encode(reply)
	}
}
