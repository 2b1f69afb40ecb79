package storage

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"slices"

	"github.com/vmware/govmomi/simulator"
	"github.com/vmware/govmomi/vim25/mo"
	"github.com/vmware/govmomi/vim25/types"
)

// DatastoreSpec is a datastore to create. Without hosts, all of the datacenter's mount it.
type DatastoreSpec struct {
	Name, Datacenter string
	Folder, Cluster  string
	Hosts            *[]string
	FreeBytes        int64
	Storage          Storage
}

// Storage is what two datastores can share. An empty URL and directory ask for new ones.
type Storage struct {
	VSAN      bool   `json:"vsan"`
	URL       string `json:"url"`
	Directory string `json:"directory"`
}

// CreatedDatastore has what a later spec needs to share the storage.
type CreatedDatastore struct {
	ID      string  `json:"id"`
	Storage Storage `json:"storage"`
}

// CreateDatastore also creates the folder and the datastore cluster around it, if they are new.
func (s *Store) CreateDatastore(_ context.Context, spec DatastoreSpec) (CreatedDatastore, error) {
	datacenter, err := s.datacenterNamed(spec.Datacenter)
	if err != nil {
		return CreatedDatastore{}, err
	}
	if s.childNamed(datacenter, &datacenter.Datastore, spec.Name) != nil {
		return CreatedDatastore{}, fmt.Errorf("%s already has a datastore %q", datacenter.Name, spec.Name)
	}
	hosts, err := s.hostsNamed(datacenter, spec.Hosts)
	if err != nil {
		return CreatedDatastore{}, err
	}
	if spec.Storage.URL == "" {
		if spec.Storage, err = s.newStorage(spec.Storage.VSAN); err != nil {
			return CreatedDatastore{}, err
		}
	}
	s.directories[spec.Storage.URL] = spec.Storage.Directory

	datastore, browser := describeDatastore(spec), &simulator.HostDatastoreBrowser{}
	s.registry.NewEntity(datastore)
	browser.Datastore = []reference{datastore.Self}
	datastore.Summary.Datastore, datastore.Browser = &datastore.Self, s.registry.Put(browser).Reference()
	s.adopt(s.parentFor(datacenter, spec), datastore)
	s.registry.AddReference(s.newContext(), datacenter, &datacenter.Datastore, datastore.Self)
	for _, host := range hosts {
		s.setMount(datastore, host, mounted)
	}
	return CreatedDatastore{ID: datastore.Self.Value, Storage: spec.Storage}, nil
}

func (s *Store) newStorage(vsan bool) (Storage, error) {
	volume := fmt.Sprintf("%s-%s-%s-%s", randomHex(4), randomHex(4), randomHex(2), randomHex(6))
	if vsan {
		volume = fmt.Sprintf("vsan:%s-%s", randomHex(8), randomHex(8))
	}
	directory, err := os.MkdirTemp(s.scratch, "datastore")
	return Storage{VSAN: vsan, URL: urlScheme + "/vmfs/volumes/" + volume + "/", Directory: directory}, err
}

func describeDatastore(spec DatastoreSpec) *simulator.Datastore {
	const tib = 1 << 40
	datastore := &simulator.Datastore{}
	datastore.Name = spec.Name
	datastore.Summary = types.DatastoreSummary{
		Name:            spec.Name,
		Url:             spec.Storage.URL,
		Type:            string(types.HostFileSystemVolumeFileSystemTypeVMFS),
		Capacity:        max(spec.FreeBytes, tib),
		FreeSpace:       spec.FreeBytes,
		Accessible:      true,
		MaintenanceMode: string(types.DatastoreSummaryMaintenanceModeStateNormal),
	}
	if spec.Storage.VSAN {
		datastore.Summary.Type = string(types.HostFileSystemVolumeFileSystemTypeVsan)
	}
	datastore.Info = &types.DatastoreInfo{Name: spec.Name, Url: spec.Storage.URL, FreeSpace: spec.FreeBytes}
	datastore.Capability = types.DatastoreCapability{
		DirectoryHierarchySupported:      true,
		PerFileThinProvisioningSupported: true,
		TopLevelDirectoryCreateSupported: new(!spec.Storage.VSAN),
	}
	return datastore
}

func (s *Store) parentFor(datacenter *simulator.Datacenter, spec DatastoreSpec) *mo.Folder {
	parent := &s.registry.Get(datacenter.DatastoreFolder).(*simulator.Folder).Folder
	if spec.Folder != "" {
		folder, exists := s.childNamed(parent, &parent.ChildEntity, spec.Folder).(*simulator.Folder)
		if !exists {
			folder = &simulator.Folder{}
			folder.Name, folder.ChildType = spec.Folder, parent.ChildType
			s.adopt(parent, folder)
		}
		parent = &folder.Folder
	}
	if spec.Cluster != "" {
		cluster, exists := s.childNamed(parent, &parent.ChildEntity, spec.Cluster).(*simulator.StoragePod)
		if !exists {
			cluster = &simulator.StoragePod{}
			cluster.Name, cluster.ChildType = spec.Cluster, []string{"Datastore"}
			s.adopt(parent, cluster)
		}
		parent = &cluster.Folder
	}
	return parent
}

func (s *Store) adopt(parent *mo.Folder, child mo.Entity) {
	s.registry.PutEntity(parent, child)
	s.registry.AddReference(s.newContext(), parent, &parent.ChildEntity, child.Reference())
}

// datacenterNamed takes an empty name for the first datacenter.
func (s *Store) datacenterNamed(name string) (*simulator.Datacenter, error) {
	for _, datacenter := range all[*simulator.Datacenter](s, "Datacenter") {
		if datacenter.Name == cmp.Or(name, datacenter.Name) {
			return datacenter, nil
		}
	}
	return nil, fmt.Errorf("there is no datacenter %q", name)
}

func (s *Store) hostsNamed(datacenter *simulator.Datacenter, names *[]string) ([]*simulator.HostSystem, error) {
	hosts := slices.DeleteFunc(all[*simulator.HostSystem](s, "HostSystem"), func(host *simulator.HostSystem) bool {
		return s.datacenterOf(host) != datacenter || names != nil && !slices.Contains(*names, host.Name)
	})
	if names != nil && len(hosts) != len(*names) {
		return nil, fmt.Errorf("%s lacks one of the hosts %q", datacenter.Name, *names)
	}
	return hosts, nil
}
