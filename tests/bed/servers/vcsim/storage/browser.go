package storage

import (
	"cmp"
	"os"
	"path"
	"slices"
	"strings"

	"github.com/vmware/govmomi/simulator"
	"github.com/vmware/govmomi/vim25/methods"
	"github.com/vmware/govmomi/vim25/soap"
	"github.com/vmware/govmomi/vim25/types"
)

type search types.HostDatastoreBrowserSearchSpec

func (e *endpoint) SearchDatastoreTask(ctx *simulator.Context, request *types.SearchDatastore_Task) soap.HasFault {
	task := e.startTask(ctx, request, func() (any, fault) { return e.browse(request) })
	return &methods.SearchDatastore_TaskBody{Res: &types.SearchDatastore_TaskResponse{Returnval: task}}
}

func (s *Store) browse(request *types.SearchDatastore_Task) (any, fault) {
	datastores := s.datastores()
	owner := slices.IndexFunc(datastores, func(each *simulator.Datastore) bool { return each.Browser == request.This })
	if owner < 0 {
		return nil, &types.NotSupported{}
	}
	folder, refusal := s.locate(s.datacenterOf(datastores[owner]), request.DatastorePath)
	if refusal != nil {
		return nil, refusal
	}
	entries, err := os.ReadDir(folder.local())
	if err != nil {
		return nil, &types.FileNotFound{FileFault: folder.fileFault()}
	}

	wanted := cmp.Or((*search)(request.SearchSpec), &search{})
	results := types.HostDatastoreBrowserSearchResults{Datastore: &folder.datastore.Self, FolderPath: request.DatastorePath}
	for _, entry := range entries {
		// A vSAN folder is listed once, by the link that has its friendly name.
		isListedByLink := entry.IsDir() && isVSAN(folder.datastore) && folder.isTop()
		if isListedByLink || !wanted.matches(entry.Name()) {
			continue
		}
		if info := wanted.describe(s.at(folder.datastore, folder.child(entry.Name()).path), entry.Name()); info != nil {
			results.File = append(results.File, info)
		}
	}
	return results, nil
}

func (s *search) matches(name string) bool {
	onlyWildcards := strings.NewReplacer(`\`, `\\`, `[`, `\[`)
	return s.MatchPattern == nil || slices.ContainsFunc(s.MatchPattern, func(pattern string) bool {
		matched, _ := path.Match(onlyWildcards.Replace(pattern), name)
		return matched
	})
}

// describe gives nil if no query asks for this kind of file.
func (s *search) describe(file location, listedAs string) types.BaseFileInfo {
	info := types.FileInfo{Path: path.Base(file.path)}
	if info.Path != listedAs {
		info.FriendlyName = listedAs
	}
	disk, notDisk := file.read()
	if s.Details != nil && s.Details.FileSize {
		info.FileSize = disk.allocated()
	}
	if stat, err := os.Stat(file.local()); err == nil && s.Details != nil && s.Details.Modification {
		info.Modification = new(stat.ModTime())
	}
	var plain types.BaseFileInfo
	if s.Query == nil {
		plain = &info
	}
	for _, query := range s.Query {
		switch query := query.(type) {
		case *types.VmDiskFileQuery:
			if notDisk == nil {
				return diskInfo(info, disk, cmp.Or(query.Details, &types.VmDiskFileQueryFlags{}))
			}
		case *types.FolderFileQuery:
			if notDisk != nil {
				return &types.FolderFileInfo{FileInfo: info}
			}
		case *types.FileQuery:
			plain = &info
		}
	}
	return plain
}

func diskInfo(file types.FileInfo, disk Disk, details *types.VmDiskFileQueryFlags) *types.VmDiskFileInfo {
	info := &types.VmDiskFileInfo{FileInfo: file}
	if details.CapacityKb {
		info.CapacityKb = disk.Bytes / kib
	}
	if details.DiskType {
		info.DiskType = "VirtualDiskFlatVer2BackingInfo"
	}
	if isSet(details.Thin) {
		info.Thin = new(disk.isThin())
	}
	return info
}
