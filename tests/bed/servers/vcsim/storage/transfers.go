package storage

import (
	"cmp"

	"github.com/vmware/govmomi/vim25/types"
)

// copyDisk never overwrites, whatever `force` says, and gives the copy the source's UUID.
func (s *Store) copyDisk(request *types.CopyVirtualDisk_Task) fault {
	from, source, refusal := s.openUnlocked(request.SourceDatacenter, request.SourceName)
	if refusal != nil {
		return refusal
	}
	copied := Disk{UUID: source.UUID, Bytes: source.Bytes, Type: types.VirtualDiskTypePreallocated, Content: s.copyContent(contentAt(from))}
	if request.DestSpec != nil {
		if copied.Type, refusal = formatIn(request.DestSpec); refusal != nil {
			return refusal
		}
	}
	to, refusal := s.locateArgument(cmp.Or(request.DestDatacenter, request.SourceDatacenter), request.DestName)
	if refusal != nil {
		return refusal
	}
	return s.create(to, copied)
}

func (s *Store) moveDisk(request *types.MoveVirtualDisk_Task) fault {
	from, _, refusal := s.openUnlocked(request.SourceDatacenter, request.SourceName)
	if refusal != nil {
		return refusal
	}
	to, refusal := s.locateArgument(cmp.Or(request.DestDatacenter, request.SourceDatacenter), request.DestName)
	if refusal != nil {
		return refusal
	}
	if isSet(request.Force) && to.exists() && to.local() != from.local() {
		if refusal := s.checkUnlocked(to, nil); refusal != nil {
			return refusal
		}
		if refusal := s.remove(to); refusal != nil {
			return refusal
		}
	}
	return s.move(from, to)
}
