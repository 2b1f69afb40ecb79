package storage

import (
	"encoding/json"
	"io/fs"
	"os"
	"path"
	"path/filepath"

	"github.com/vmware/govmomi/simulator"
	"github.com/vmware/govmomi/vim25/types"
)

const (
	kib           = 1 << 10
	mib           = 1 << 20
	diskExtension = ".vmdk"
)

// Disk is all that is known of a VMDK. It is the content of the file, so it moves with it, and
// other vCenters on the same storage see it.
type Disk struct {
	UUID        diskUUID              `json:"uuid"`
	Bytes       int64                 `json:"bytes"`
	Type        types.VirtualDiskType `json:"diskType"`
	Policy      string                `json:"policy,omitempty"`
	ProfileData string                `json:"profileData,omitempty"`
	FirstClass  *firstClass           `json:"firstClass,omitempty"`
	// Content stands for the data that a guest would read now. Only a chain's base has it.
	Content string `json:"content,omitempty"`
	// DeltaOf names the base, in the same folder, if a snapshot of a First Class Disk began this file.
	DeltaOf string `json:"deltaOf,omitempty"`
}

func newDisk(bytes int64, format types.VirtualDiskType) Disk {
	return Disk{UUID: newDiskUUID(), Bytes: bytes, Type: format}
}

func (d Disk) isThin() bool {
	return d.Type == types.VirtualDiskTypeThin
}

func (d Disk) allocated() int64 {
	if d.isThin() {
		return 0
	}
	return d.Bytes
}

func (l location) read() (Disk, fault) {
	var disk Disk
	content, err := os.ReadFile(l.local())
	if err != nil || json.Unmarshal(content, &disk) != nil {
		return Disk{}, &types.FileNotFound{FileFault: l.fileFault()}
	}
	return disk, nil
}

// create writes a disk where there is none.
func (s *Store) create(file location, disk Disk) fault {
	if file.exists() {
		return &types.FileAlreadyExists{FileFault: file.fileFault()}
	}
	return s.write(file, disk)
}

// write creates or changes a disk, and takes the space for it.
func (s *Store) write(file location, disk Disk) fault {
	earlier, _ := file.read()
	growth := disk.allocated() - earlier.allocated()
	switch {
	case path.Ext(file.path) != diskExtension:
		return &types.InvalidDatastorePath{DatastorePath: file.String()}
	case !file.folder().exists():
		return &types.FileNotFound{FileFault: file.fileFault()}
	case disk.Bytes < mib:
		return &types.InvalidArgument{InvalidProperty: "capacity"}
	case growth > file.datastore.Summary.FreeSpace:
		return &types.NoDiskSpace{FileFault: file.fileFault(), Datastore: file.datastore.Name}
	case isVSAN(file.datastore) && file.folder().isTop(), replaceFile(file.local(), disk) != nil:
		return &types.CannotCreateFile{FileFault: file.fileFault()}
	}
	s.takeSpace(file.datastore, growth)
	return nil
}

// replaceFile never shows half a file to another process.
func replaceFile(name string, disk Disk) error {
	content, err := json.Marshal(disk)
	if err != nil {
		return err
	}
	draft := filepath.Join(filepath.Dir(name), randomHex(8))
	defer os.Remove(draft)
	if err := os.WriteFile(draft, content, 0o600); err != nil {
		return err
	}
	return os.Rename(draft, name)
}

func (s *Store) remove(file location) fault {
	disk, refusal := file.read()
	if refusal != nil {
		return refusal
	}
	if os.Remove(file.local()) != nil {
		return &types.CannotDeleteFile{FileFault: file.fileFault()}
	}
	s.takeSpace(file.datastore, -disk.allocated())
	return nil
}

// move needs no free space within one datastore.
func (s *Store) move(from, to location) fault {
	disk, refusal := from.read()
	if refusal != nil {
		return refusal
	}
	if from.root == to.root {
		s.takeSpace(to.datastore, -disk.allocated())
		defer s.takeSpace(to.datastore, disk.allocated())
	}
	if refusal := s.create(to, disk); refusal != nil {
		return refusal
	}
	return s.remove(from)
}

func (s *Store) disksOn(datastore *simulator.Datastore) (files []location) {
	top := s.at(datastore, ".")
	_ = fs.WalkDir(os.DirFS(top.root), ".", func(name string, entry fs.DirEntry, err error) error {
		if err == nil && entry.Type().IsRegular() && path.Ext(name) == diskExtension {
			files = append(files, top.child(name))
		}
		return nil
	})
	return files
}
