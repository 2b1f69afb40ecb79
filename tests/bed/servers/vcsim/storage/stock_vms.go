package storage

import "github.com/vmware/govmomi/simulator"

// adoptStockVM takes over a VM that the simulator made before the store was installed. The simulator
// numbers devices from 200, but on vSphere, and so in the store, a SCSI device's key follows from
// its slot. The VM's disks also get files in the store.
func (s *Store) adoptStockVM(vm *simulator.VirtualMachine) fault {
	stock := s.devicesOf(vm)
	devices := stock
	for _, controller := range controllersIn(stock) {
		renumbered := shallowCopy(controller)
		scsi(renumbered).Key = firstControllerKey + scsi(controller).BusNumber
		devices = withDevice(withoutDevice(devices, scsi(controller).Key), renumbered)
	}
	for _, device := range disksIn(stock) {
		file, refusal := s.locate(s.datacenterOf(vm), backingOf(device).FileName)
		if refusal == nil {
			file, refusal = s.inEnsuredFolder(file)
		}
		disk := newDisk(capacityOf(device), formatOf(device))
		if refusal == nil {
			refusal = s.create(file, disk)
		}
		if refusal != nil {
			return refusal
		}
		bus := scsi(stock.FindByKey(device.ControllerKey)).BusNumber
		adopted := describeDisk(bus, *device.UnitNumber, backingOf(device).DiskMode, file, disk)
		devices = withDevice(withoutDevice(devices, device.Key), adopted)
	}
	s.setDevices(vm, devices)
	return nil
}
