package storage

import (
	"cmp"
	"net/url"
	"path"
	"slices"
	"time"

	"github.com/vmware/govmomi/simulator"
	"github.com/vmware/govmomi/vim25/types"
)

// defaultFolder is where vSphere puts a First Class Disk unless it is told otherwise.
const defaultFolder = "fcd"

// firstClass is what registration adds to a disk.
type firstClass struct {
	ID                 string    `json:"id"`
	Name               string    `json:"name"`
	Registered         time.Time `json:"registered"`
	KeepAfterDeleteVM  bool      `json:"keepAfterDeleteVm"`
	RelocationDisabled bool      `json:"relocationDisabled"`
	ChangeTracking     bool      `json:"changeTracking"`
	// Snapshots is in the order of their deltas, oldest first.
	Snapshots []diskSnapshot `json:"snapshots,omitempty"`
}

// fcd is a First Class Disk. All that is known of it is in the base of its chain.
type fcd struct {
	base location
	Disk
}

func newRegistration(id, name string, keep bool) *firstClass {
	return &firstClass{ID: cmp.Or(id, randomUUID()), Name: name, Registered: time.Now(), KeepAfterDeleteVM: keep}
}

// fcdAt gives the First Class Disk that has the file as its base or as the delta of one of its snapshots.
func fcdAt(file location) (fcd, bool) {
	disk, _ := file.read()
	if disk.DeltaOf != "" {
		file = file.folder().child(disk.DeltaOf)
		disk, _ = file.read()
	}
	return fcd{file, disk}, disk.FirstClass != nil
}

func (f fcd) id() string {
	return f.FirstClass.ID
}

// chain lists the disk's own files, from the base up.
func (f fcd) chain() []location {
	files := []location{f.base}
	for _, snapshot := range f.FirstClass.Snapshots {
		files = append(files, f.base.folder().child(snapshot.Delta))
	}
	return files
}

func (f fcd) top() location {
	return f.chain()[len(f.FirstClass.Snapshots)]
}

// onDevice is this disk, with its whole chain, in the slot and mode of the device.
func (f fcd) onDevice(device *types.VirtualDisk) *types.VirtualDisk {
	device = withFile(device, f.base, f.Disk)
	for _, delta := range f.chain()[1:] {
		device = onDelta(device, delta)
	}
	return device
}

func (s *Store) fcdsOn(datastore *simulator.Datastore) (disks []fcd) {
	for _, file := range s.disksOn(datastore) {
		if disk, _ := file.read(); disk.FirstClass != nil {
			disks, s.lastSeen[disk.FirstClass.ID] = append(disks, fcd{file, disk}), file
		}
	}
	return disks
}

func (s *Store) openByID(on reference, id types.ID) (fcd, fault) {
	datastore, refusal := s.accessibleDatastore(on)
	if refusal != nil {
		return fcd{}, refusal
	}
	if disk, ok := s.whereLastSeen(id.Id); ok && disk.base.datastore == datastore {
		return disk, nil
	}
	for _, disk := range s.fcdsOn(datastore) {
		if disk.id() == id.Id {
			return disk, nil
		}
	}
	return fcd{}, &types.NotFound{}
}

// whereLastSeen spares a walk over every file, whose cost would grow with the number of disks as vCenter's does not.
func (s *Store) whereLastSeen(id string) (fcd, bool) {
	file, wasSeen := s.lastSeen[id]
	if !wasSeen {
		return fcd{}, false
	}
	disk, _ := file.read()
	return fcd{file, disk}, disk.FirstClass != nil && disk.FirstClass.ID == id
}

// findByID searches every datastore, as vCenter's catalogue of disks does.
func (s *Store) findByID(id string) (fcd, fault) {
	if disk, ok := s.whereLastSeen(id); ok {
		return disk, checkAccessible(disk.base.datastore)
	}
	for _, datastore := range s.datastores() {
		for _, disk := range s.fcdsOn(datastore) {
			if disk.id() == id {
				return disk, checkAccessible(datastore)
			}
		}
	}
	return fcd{}, &types.NotFound{}
}

// register gives the disk along with AlreadyExists.
func (s *Store) register(address, name string) (fcd, fault) {
	file, refusal := s.fileAtURL(address)
	if refusal != nil {
		return fcd{}, refusal
	}
	return s.registerFile(file, name)
}

func (s *Store) fileAtURL(address string) (location, fault) {
	parsed, err := url.Parse(address)
	if err != nil || parsed.Scheme != "https" || parsed.Host == "" {
		return location{}, &types.InvalidArgument{InvalidProperty: "path"}
	}
	file, _, refusal := s.openURL(parsed)
	return file, refusal
}

func (s *Store) registerFile(file location, name string) (fcd, fault) {
	disk, isRegistered := fcdAt(file)
	if isRegistered {
		return disk, &types.AlreadyExists{Name: disk.id()}
	}
	disk.FirstClass = newRegistration("", name, false)
	if refusal := s.write(file, disk.Disk); refusal != nil {
		return disk, refusal
	}
	for _, vm := range s.holdersOf(file) {
		devices := s.devicesOf(vm)
		identified := *s.diskUsing(devices, file)
		identified.VDiskId = &types.ID{Id: disk.id()}
		s.setDevices(vm, withDevice(devices, &identified))
	}
	return disk, nil
}

// createFCD names the file itself. A client can choose only the folder.
func (s *Store) createFCD(datastore *simulator.Datastore, folder string, disk Disk) (fcd, fault) {
	file, refusal := s.unusedFileIn(datastore, folder)
	if refusal != nil {
		return fcd{}, refusal
	}
	return fcd{file, disk}, s.create(file, disk)
}

func (s *Store) unusedFileIn(datastore *simulator.Datastore, folder string) (location, fault) {
	inside := path.Join(cmp.Or(folder, defaultFolder), randomHex(16)+diskExtension)
	file, refusal := s.locate(s.datacenterOf(datastore), "["+datastore.Name+"] "+inside)
	if refusal != nil {
		return file, refusal
	}
	return s.inEnsuredFolder(file)
}

// copyOf is a disk without a registration, which holds the given content of the source.
func (s *Store) copyOf(source fcd, content string) Disk {
	copied := newDisk(source.Bytes, source.Type)
	copied.Content = s.copyContent(content)
	if s.habits.CopiesKeepUUID {
		copied.UUID = source.UUID
	}
	return copied
}

// save writes a changed disk, and shows the change on the VMs that have it.
func (s *Store) save(disk fcd) fault {
	if refusal := s.write(disk.base, disk.Disk); refusal != nil {
		return refusal
	}
	s.showOnHolders(disk.base, disk)
	return nil
}

// showOnHolders puts the disk in the place of the devices that have the file.
func (s *Store) showOnHolders(file location, disk fcd) {
	for _, vm := range s.holdersOf(file) {
		devices := s.devicesOf(vm)
		earlier := s.diskUsing(devices, file)
		device := disk.onDevice(earlier)
		for _, delta := range slices.Backward(s.vmDeltasOf(earlier)) {
			device = onDelta(device, delta)
		}
		device.VDiskId = earlier.VDiskId
		s.setDevices(vm, withDevice(devices, device))
	}
}

func (s *Store) extendFCD(disk fcd, megabytes int64) fault {
	switch {
	case megabytes*mib < disk.Bytes:
		return &types.InvalidArgument{InvalidProperty: "capacityInMb"}
	case len(disk.FirstClass.Snapshots) > 0, s.isUnderVMSnapshot(disk):
		return &types.InvalidState{}
	}
	disk.Bytes = megabytes * mib
	return s.save(disk)
}

func (s *Store) isUnderVMSnapshot(disk fcd) bool {
	return slices.ContainsFunc(s.holdersOf(disk.base), func(vm *simulator.VirtualMachine) bool {
		return len(s.vmDeltasOf(s.diskUsing(s.devicesOf(vm), disk.base))) > 0
	})
}

// moveFCD takes the snapshots along, and keeps the disk on its VM.
func (s *Store) moveFCD(disk fcd, to location) (fcd, fault) {
	if s.isUnderVMSnapshot(disk) {
		return disk, &types.InvalidState{}
	}
	deltas := disk.chain()[1:]
	if refusal := s.move(disk.base, to); refusal != nil {
		return disk, refusal
	}
	moved := fcd{to, disk.Disk}
	for index, delta := range deltas {
		s.remove(delta)
		name, refusal := s.createDelta(moved)
		if refusal != nil {
			return moved, refusal
		}
		moved.FirstClass.Snapshots[index].Delta = name
	}
	s.showOnHolders(disk.base, moved)
	return moved, s.write(to, moved.Disk)
}

func (s *Store) removeFCD(disk fcd) fault {
	for _, file := range slices.Backward(disk.chain()) {
		if refusal := s.remove(file); refusal != nil {
			return refusal
		}
	}
	return nil
}

// associationsOf leaves out a VM whose device has no ID, since vCenter has then not recognised the disk.
func (s *Store) associationsOf(disk fcd) (found []types.VStorageObjectAssociationsVmDiskAssociations) {
	for _, vm := range s.holdersOf(disk.base) {
		if device := s.diskUsing(s.devicesOf(vm), disk.base); device.VDiskId != nil {
			found = append(found, types.VStorageObjectAssociationsVmDiskAssociations{VmId: vm.Self.Value, DiskKey: device.Key})
		}
	}
	return found
}

// storageObject is empty for a disk that could not be opened.
func (s *Store) storageObject(disk fcd) types.VStorageObject {
	if disk.FirstClass == nil {
		return types.VStorageObject{}
	}
	var backing *types.BaseConfigInfoDiskFileBackingInfo
	for _, file := range disk.chain() {
		link := &types.BaseConfigInfoDiskFileBackingInfo{ProvisioningType: provisioningTypes[disk.Type]}
		link.Datastore, link.FilePath = file.datastore.Self, file.String()
		if backing != nil {
			link.Parent = backing
		}
		backing = link
	}
	var consumers []types.ID
	for _, association := range s.associationsOf(disk) {
		vm, _ := s.vm(association.VmId)
		consumers = append(consumers, types.ID{Id: vm.Config.InstanceUuid})
	}
	return types.VStorageObject{Config: types.VStorageObjectConfigInfo{
		BaseConfigInfo: types.BaseConfigInfo{
			Id:                          types.ID{Id: disk.id()},
			Name:                        disk.FirstClass.Name,
			CreateTime:                  disk.FirstClass.Registered,
			KeepAfterDeleteVm:           &disk.FirstClass.KeepAfterDeleteVM,
			RelocationDisabled:          &disk.FirstClass.RelocationDisabled,
			ChangedBlockTrackingEnabled: &disk.FirstClass.ChangeTracking,
			Backing:                     backing,
		},
		CapacityInMB:    disk.Bytes / mib,
		ConsumptionType: []string{"disk"},
		ConsumerId:      consumers,
	}}
}

// provisioningTypes has the names that First Class Disks give to the formats.
var provisioningTypes = map[types.VirtualDiskType]string{
	types.VirtualDiskTypeThin:             "thin",
	types.VirtualDiskTypePreallocated:     "lazyZeroedThick",
	types.VirtualDiskTypeEagerZeroedThick: "eagerZeroedThick",
}
