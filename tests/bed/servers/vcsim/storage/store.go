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
	// lastSeen has the base of each First Class Disk, as of the last walk over its datastore.
	lastSeen map[string]location
	// everHeld has, by a file's name without its folder, the IDs of the VMs that have ever had such a file.
	everHeld map[string][]string
	policies []policy
	schedule schedule
	guests   map[string]*guest
	scratch  string
	guard    Guard
	release  release
	cns      database
	habits   Habits
}

// Guard knows the account's privileges.
type Guard interface {
	MayDownload(*url.URL) bool
	// Require gives NoPermission if the caller lacks one of the privileges on the object.
	Require(ctx *simulator.Context, object reference, privileges ...string) fault
}

// Options are what a store needs of the program around it.
type Options struct {
	// Scratch is where the store's files go.
	Scratch string
	// CNS is false for a vCenter whose storage services are missing.
	CNS       bool
	IsSession func(key string) bool
	Guard     Guard
}

// Nothing is the request or reply of an operation that has none.
type Nothing struct{}

type fault = types.BaseMethodFault

// Install takes over the storage methods of a started service.
func Install(service *simulator.Service, options Options) (*Store, error) {
	s := &Store{
		registry:    service.Context.Map,
		directories: map[string]string{},
		lastSeen:    map[string]location{},
		everHeld:    map[string][]string{},
		policies:    []policy{defaultPolicy()},
		schedule:    newSchedule(),
		scratch:     options.Scratch,
		guard:       options.Guard,
		cns:         newDatabase(),
		habits:      defaultHabits(),
	}
	s.release = parseRelease(s.content().About.ApiVersion)
	for _, stock := range s.datastores() {
		directory, err := os.MkdirTemp(s.scratch, "datastore")
		if err != nil {
			return nil, err
		}
		s.directories[stock.Summary.Url] = directory
	}
	for _, vm := range s.vms() {
		if refusal := s.adoptStockVM(vm); refusal != nil {
			return nil, fmt.Errorf("adopting %s: %w", vm.Name, asError(refusal))
		}
	}
	s.intercept()
	s.serveDescriptors(service.ServeMux, options.IsSession, s.guard.MayDownload)
	if s.registry.IsVPX() {
		service.RegisterSDK(s.policyEndpoint())
	}
	s.serveCNS(service, options.CNS && s.registry.IsVPX() && s.release.atLeast(firstWithCNS))
	return s, nil
}

// asError is for tests, which get a fault as text.
func asError(refusal fault) error {
	if refusal == nil {
		return nil
	}
	return fmt.Errorf("%T %+v", refusal, refusal)
}
