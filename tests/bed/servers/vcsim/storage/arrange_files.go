package storage

import (
	"context"
	"fmt"

	"github.com/vmware/govmomi/object"
	"github.com/vmware/govmomi/vim25/types"
)

// FileName is a datastore path. Where the name in it is ambiguous, Datastore has the ID.
type FileName struct{ Path, Datastore string }

// FileSpec is a thin disk to create.
type FileSpec struct {
	File  FileName
	Bytes int64
}

// DiskFile is a disk and where it is.
type DiskFile struct {
	Disk
	Path         string `json:"path"`
	DatastoreURL string `json:"datastoreUrl"`
}

// CreateDiskFile also creates the folders.
func (s *Store) CreateDiskFile(_ context.Context, spec FileSpec) (DiskFile, error) {
	file, err := s.locateAnywhere(spec.File)
	if err != nil {
		return DiskFile{}, err
	}
	file, refusal := s.inEnsuredFolder(file)
	if refusal == nil {
		refusal = s.create(file, newDisk(spec.Bytes, types.VirtualDiskTypeThin))
	}
	return reportFile(file), asError(refusal)
}

// DeleteDiskFile ignores locks.
func (s *Store) DeleteDiskFile(_ context.Context, name FileName) (Nothing, error) {
	file, err := s.locateAnywhere(name)
	if err != nil {
		return Nothing{}, err
	}
	return Nothing{}, asError(s.remove(file))
}

// FindDiskFile gives nil if there is none.
func (s *Store) FindDiskFile(_ context.Context, name FileName) (*DiskFile, error) {
	file, err := s.locateAnywhere(name)
	if err != nil || !file.exists() {
		return nil, err
	}
	return new(reportFile(file)), nil
}

// DiskFiles lists shared storage once, under its oldest datastore.
func (s *Store) DiskFiles(context.Context, Nothing) ([]DiskFile, error) {
	files, seen := []DiskFile{}, map[string]bool{}
	for _, datastore := range s.datastores() {
		if !seen[datastore.Summary.Url] {
			for _, file := range s.disksOn(datastore) {
				files = append(files, reportFile(file))
			}
		}
		seen[datastore.Summary.Url] = true
	}
	return files, nil
}

func reportFile(file location) DiskFile {
	disk, _ := file.read()
	return DiskFile{Disk: disk, Path: file.String(), DatastoreURL: file.datastore.Summary.Url}
}

func (s *Store) locateAnywhere(name FileName) (file location, _ error) {
	var parsed object.DatastorePath
	parsed.FromString(name.Path)
	storages := map[string]bool{}
	for _, datastore := range s.datastores() {
		isNamed := datastore.Name == parsed.Datastore && (name.Datastore == "" || name.Datastore == datastore.Self.Value)
		if isNamed && !storages[datastore.Summary.Url] {
			file, storages[datastore.Summary.Url] = s.at(datastore, parsed.Path), true
		}
	}
	if len(storages) != 1 {
		return file, fmt.Errorf("%q fits %d datastores", name.Path, len(storages))
	}
	return file, nil
}
