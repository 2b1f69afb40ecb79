package storage

import (
	"os"
	"path"
	"path/filepath"
	"strings"

	"github.com/vmware/govmomi/object"
	"github.com/vmware/govmomi/simulator"
	"github.com/vmware/govmomi/vim25/types"
)

// location is a file or folder, in the spelling that VM backings use. It need not exist.
type location struct {
	datastore *simulator.Datastore
	root      string
	// path is "." for the top of the datastore.
	path string
}

// at follows a vSAN folder's friendly name, which is a link to its UUID, as on a real host.
func (s *Store) at(datastore *simulator.Datastore, inside string) location {
	root := s.directories[datastore.Summary.Url]
	folder, rest, _ := strings.Cut(path.Clean(inside), "/")
	if uuid, err := os.Readlink(filepath.Join(root, folder)); err == nil {
		folder = uuid
	}
	return location{datastore: datastore, root: root, path: path.Join(folder, rest)}
}

// locate reads a path such as "[ds] kubevols/a.vmdk".
func (s *Store) locate(datacenter *simulator.Datacenter, name string) (location, fault) {
	var parsed object.DatastorePath
	if !parsed.FromString(name) || !filepath.IsLocal(path.Clean(parsed.Path)) {
		return location{}, &types.InvalidDatastorePath{DatastorePath: name}
	}
	datastore, ok := s.registry.FindByName(parsed.Datastore, datacenter.Datastore).(*simulator.Datastore)
	if !ok {
		return location{}, &types.InvalidDatastore{Name: parsed.Datastore}
	}
	return s.at(datastore, parsed.Path), checkAccessible(datastore)
}

func (s *Store) locateArgument(datacenter *reference, name string) (location, fault) {
	found, refusal := s.datacenterArgument(datacenter)
	if refusal != nil {
		return location{}, refusal
	}
	return s.locate(found, name)
}

func checkAccessible(datastore *simulator.Datastore) fault {
	if datastore.Summary.Accessible {
		return nil
	}
	return &types.InaccessibleDatastore{
		InvalidDatastore: types.InvalidDatastore{Datastore: &datastore.Self, Name: datastore.Name},
	}
}

func isVSAN(datastore *simulator.Datastore) bool {
	return datastore.Summary.Type == string(types.HostFileSystemVolumeFileSystemTypeVsan)
}

func (l location) String() string {
	return "[" + l.datastore.Name + "] " + l.path
}

// local identifies the file, whichever datacenter's datastore leads to it.
func (l location) local() string {
	return filepath.Join(l.root, l.path)
}

func (l location) exists() bool {
	_, err := os.Stat(l.local())
	return err == nil
}

func (l location) isTop() bool {
	return l.path == "."
}

func (l location) folder() location {
	l.path = path.Dir(l.path)
	return l
}

func (l location) child(name string) location {
	l.path = path.Join(l.path, name)
	return l
}

func (l location) fileFault() types.FileFault {
	return types.FileFault{File: l.String()}
}
