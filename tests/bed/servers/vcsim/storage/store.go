// Package storage replaces the simulator's datastores, disks and storage policies with ones that
// refuse what vCenter refuses.
//
// The simulator's own code still keeps each VM's configuration files, always on its stock
// datastore. It never sees a disk.
package storage

import (
	"fmt"
	"net/url"
	"os"
	"sync"

	"github.com/vmware/govmomi/simulator"
	"github.com/vmware/govmomi/vim25/types"
)

// Store is all storage of one vCenter. Callers of its exported methods hold its lock, which comes
// before the lock of any managed object.
type Store struct {
	sync.Mutex
	registry *simulator.Registry
	// directories maps a datastore's URL to where its files are. Another process may share one.
	directories map[string]string
	policies    []policy
	schedule    schedule
	scratch     string
}

// Nothing is the request or reply of an operation that has none.
type Nothing struct{}

type fault = types.BaseMethodFault

// Install takes over the storage methods of a started service. The store's files go in scratch.
func Install(
	service *simulator.Service, scratch string, isSession func(key string) bool, mayDownload func(*url.URL) bool,
) (*Store, error) {
	s := &Store{
		registry:    service.Context.Map,
		directories: map[string]string{},
		policies:    []policy{defaultPolicy()},
		schedule:    newSchedule(),
		scratch:     scratch,
	}
	for _, stock := range s.datastores() {
		directory, err := os.MkdirTemp(scratch, "datastore")
		if err != nil {
			return nil, err
		}
		s.directories[stock.Summary.Url] = directory
	}
	s.intercept()
	s.serveDescriptors(service.ServeMux, isSession, mayDownload)
	if s.registry.IsVPX() {
		service.RegisterSDK(s.policyEndpoint())
	}
	return s, nil
}

// asError is for tests, which get a fault as text.
func asError(refusal fault) error {
	if refusal == nil {
		return nil
	}
	return fmt.Errorf("%T %+v", refusal, refusal)
}
