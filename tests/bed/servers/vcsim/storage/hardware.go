package storage

import "context"

// Hardware is a VM's SCSI devices, in the order of their slots.
type Hardware struct {
	Controllers []Controller   `json:"controllers"`
	Disks       []AttachedDisk `json:"disks"`
}

// Controller is a SCSI controller.
type Controller struct {
	Type string `json:"kind"`
	Bus  int32  `json:"bus"`
}

// AttachedDisk is a disk as its VM shows it.
type AttachedDisk struct {
	Path       string     `json:"path"`
	Parents    []string   `json:"parents"`
	Controller Controller `json:"controller"`
	Unit       int32      `json:"unit"`
	Mode       string     `json:"mode"`
	UUID       diskUUID   `json:"uuid"`
	Bytes      int64      `json:"bytes"`
	ID         *string    `json:"id"`
}

// HardwareOf reads a VM's devices.
func (s *Store) HardwareOf(_ context.Context, id string) (Hardware, error) {
	vm, refusal := s.vm(id)
	if refusal != nil {
		return Hardware{}, asError(refusal)
	}
	devices := s.devicesOf(vm)
	hardware := Hardware{Controllers: []Controller{}, Disks: []AttachedDisk{}}
	byKey := map[int32]Controller{}
	for _, device := range controllersIn(devices) {
		controller := Controller{Type: devices.Type(device), Bus: scsi(device).BusNumber}
		hardware.Controllers, byKey[scsi(device).Key] = append(hardware.Controllers, controller), controller
	}
	for _, device := range disksIn(devices) {
		if _, isOnSCSI := byKey[device.ControllerKey]; !isOnSCSI {
			continue
		}
		var chain []string
		for _, file := range s.chainOf(device) {
			chain = append(chain, file.String())
		}
		uuid, _ := parseDiskUUID(backingOf(device).Uuid)
		var id *string
		if device.VDiskId != nil {
			id = &device.VDiskId.Id
		}
		hardware.Disks = append(hardware.Disks, AttachedDisk{
			Path:       chain[0],
			Parents:    chain[1:],
			Controller: byKey[device.ControllerKey],
			Unit:       *device.UnitNumber,
			Mode:       backingOf(device).DiskMode,
			UUID:       uuid,
			Bytes:      device.CapacityInBytes,
			ID:         id,
		})
	}
	return hardware, nil
}
