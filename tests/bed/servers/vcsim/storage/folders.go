package storage

import (
	"os"
	"path"
	"strings"

	"github.com/vmware/govmomi/simulator"
	"github.com/vmware/govmomi/vim25/methods"
	"github.com/vmware/govmomi/vim25/soap"
	"github.com/vmware/govmomi/vim25/types"
)

const urlScheme = "ds://"

func (e *endpoint) MakeDirectory(request *types.MakeDirectory) soap.HasFault {
	folder, refusal := e.locateArgument(request.Datacenter, request.Name)
	if refusal == nil {
		refusal = makeFolder(folder, isSet(request.CreateParentDirectories))
	}
	return &methods.MakeDirectoryBody{Res: &types.MakeDirectoryResponse{}, Fault_: soapFault(refusal)}
}

func (e *endpoint) CreateDirectory(request *types.CreateDirectory) soap.HasFault {
	created, refusal := e.createNamespace(request.Datastore, request.DisplayName)
	return &methods.CreateDirectoryBody{
		Res:    &types.CreateDirectoryResponse{Returnval: created},
		Fault_: soapFault(refusal),
	}
}

func (e *endpoint) ConvertNamespacePathToUuidPath(request *types.ConvertNamespacePathToUuidPath) soap.HasFault {
	converted, refusal := e.convertNamespace(request.Datacenter, request.NamespaceUrl)
	return &methods.ConvertNamespacePathToUuidPathBody{
		Res:    &types.ConvertNamespacePathToUuidPathResponse{Returnval: converted},
		Fault_: soapFault(refusal),
	}
}

func makeFolder(folder location, withParents bool) fault {
	switch {
	case folder.exists():
		return &types.FileAlreadyExists{FileFault: folder.fileFault()}
	case !folder.folder().exists() && !withParents:
		return &types.FileNotFound{FileFault: folder.fileFault()}
	case ensureFolder(folder) != nil:
		return &types.CannotCreateFile{FileFault: folder.fileFault()}
	}
	return nil
}

func ensureFolder(folder location) error {
	if folder.exists() {
		return nil
	}
	if err := ensureFolder(folder.folder()); err != nil {
		return err
	}
	if !isVSAN(folder.datastore) || !folder.folder().isTop() {
		return os.Mkdir(folder.local(), 0o700)
	}
	uuid := randomUUID()
	if err := os.Mkdir(folder.folder().child(uuid).local(), 0o700); err != nil {
		return err
	}
	return os.Symlink(uuid, folder.local())
}

// inEnsuredFolder gives the file's spelling once its folder exists, which on vSAN is a new one.
func (s *Store) inEnsuredFolder(file location) (location, fault) {
	if ensureFolder(file.folder()) != nil {
		return file, &types.CannotCreateFile{FileFault: file.fileFault()}
	}
	return s.at(file.datastore, file.path), nil
}

func (s *Store) createNamespace(on reference, name string) (string, fault) {
	datastore, refusal := s.accessibleDatastore(on)
	switch {
	case refusal != nil:
		return "", refusal
	case !isVSAN(datastore):
		return "", &types.CannotCreateFile{FileFault: types.FileFault{File: name}}
	case strings.Contains(name, "/") || name == "..":
		return "", &types.InvalidDatastorePath{DatastorePath: name}
	}
	refusal = makeFolder(s.at(datastore, name), false)
	return mountPoint(datastore) + s.at(datastore, name).path, refusal
}

func (s *Store) convertNamespace(in *reference, url string) (string, fault) {
	datacenter, refusal := s.datacenterArgument(in)
	if refusal != nil {
		return "", refusal
	}
	for _, candidate := range datacenter.Datastore {
		datastore := s.registry.Get(candidate).(*simulator.Datastore)
		scheme, inside, found := strings.Cut(url, mountPoint(datastore))
		if !found || scheme != "" && scheme != urlScheme {
			continue
		}
		if !isVSAN(datastore) {
			return "", &types.InvalidDatastore{Datastore: &datastore.Self, Name: datastore.Name}
		}
		converted, refusal := s.locate(datacenter, "["+datastore.Name+"] "+inside)
		if refusal != nil {
			return "", refusal
		}
		if folder, _, _ := strings.Cut(converted.path, "/"); !s.at(datastore, folder).exists() {
			return "", &types.FileNotFound{FileFault: types.FileFault{File: url}}
		}
		return scheme + mountPoint(datastore) + converted.path, nil
	}
	return "", &types.InvalidDatastorePath{DatastorePath: url}
}

// mountPoint ends in a slash.
func mountPoint(datastore *simulator.Datastore) string {
	return path.Clean(strings.TrimPrefix(datastore.Summary.Url, urlScheme)) + "/"
}

func isSet(flag *bool) bool {
	return flag != nil && *flag
}
