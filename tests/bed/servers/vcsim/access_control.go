package main

import (
	"net/http"

	"testbed/servers/vcsim/access"
)

// mountAccessControl adds the operations on the account's privileges.
func mountAccessControl(mux *http.ServeMux, guard *access.Guard) {
	for name, handler := range map[string]http.HandlerFunc{
		"restrict-account": operation(guard.Restrict),
		"grant":            operation(guard.Grant),
		"revoke":           operation(guard.Revoke),
		"make-read-only":   operation(guard.MakeReadOnly),
		"remove-access":    operation(guard.RemoveAccess),
	} {
		mux.HandleFunc("/control/"+name, handler)
	}
}
