package storage

import (
	"context"
	"fmt"
	"reflect"
	"strings"

	cns "github.com/vmware/govmomi/cns/types"
	"github.com/vmware/govmomi/simulator"
	"github.com/vmware/govmomi/vim25/types"
)

const fileManagement = "Datastore.FileManagement"

// entry is one volume's part of a task's result.
type entry = cns.BaseCnsVolumeOperationResult

// change is what one call asks of one volume.
type change struct {
	// volume is empty for a creation.
	volume string
	// vm is set if the call names one.
	vm *reference
	// denial is the privilege that the caller lacks, beyond the one for the volume itself.
	denial fault
	// effect may give an entry along with a fault, or neither.
	effect func() (entry, fault)
	// ended runs in any case once the task has begun.
	ended func()
}

// startChange starts the task for a call's only spec. A refusal by the effect goes into the entry, so that
// the task succeeds.
func startChange[Spec any](s *Store, ctx *simulator.Context, method string, specs []Spec, plan func(Spec) change) (reference, fault) {
	if len(specs) != 1 {
		return reference{}, &types.InvalidArgument{InvalidProperty: "specs"}
	}
	planned := plan(specs[0])
	failure := Failure{}
	refusal := firstFault(s.requireOnVolume(ctx, planned.volume), planned.denial)
	if refusal == nil {
		failure = s.nextFailure(method)
		refusal = failure.at(inSOAP, planned.volume)
	}
	if refusal != nil {
		planned.end()
		return reference{}, refusal
	}
	vm := s.vmOf(planned)
	if s.cns.relocating[vm] > 0 && method != "CnsRelocateVolume" {
		planned.effect = func() (entry, fault) { return nil, belowCNS(&types.TaskInProgress{}) }
	}
	return s.startQueued(ctx, method, s.content().RootFolder, vm, func() (any, fault) {
		defer planned.end()
		return planned.outcome(failure)
	}), nil
}

func (c change) end() {
	if c.ended != nil {
		c.ended()
	}
}

func (c change) outcome(failure Failure) (any, fault) {
	if refusal := failure.at(inTask, c.volume); refusal != nil {
		return nil, refusal
	}
	var result entry
	refusal := failure.at(inEntry, c.volume)
	if refusal == nil {
		result, refusal = c.effect()
	}
	if failure.Place == emptyResult {
		return cns.CnsVolumeOperationBatchResult{}, nil
	}
	if result == nil {
		result = &cns.CnsVolumeOperationResult{}
	}
	common := result.GetCnsVolumeOperationResult()
	common.Fault = localized(refusal)
	if c.volume != "" {
		common.VolumeId = volumeID(c.volume)
	}
	return batchOf(result), nil
}

func batchOf(entries ...entry) cns.CnsVolumeOperationBatchResult {
	return cns.CnsVolumeOperationBatchResult{VolumeResults: entries}
}

// vmOf gives the VM in whose queue a change waits, or the zero reference.
func (s *Store) vmOf(planned change) reference {
	if planned.vm != nil {
		return *planned.vm
	}
	if s.cns.find(planned.volume) != nil {
		if disk, missing := s.findByID(planned.volume); missing == nil {
			for _, vm := range s.holdersOf(disk.base) {
				return vm.Self
			}
		}
	}
	return reference{}
}

// requireOnVolume asks nothing for a volume that CNS lacks, since the call then fails for that reason.
func (s *Store) requireOnVolume(ctx *simulator.Context, id string) fault {
	if row := s.cns.find(id); row != nil {
		return s.requireOnStorage(ctx, row.datastore, row.isShare())
	}
	return nil
}

func (s *Store) requireOnStorage(ctx *simulator.Context, datastore *simulator.Datastore, forShare bool) fault {
	if forShare {
		return s.guard.Require(ctx, s.cns.fileServices[datastore.Summary.Url], "Host.Config.Storage")
	}
	return s.guard.Require(ctx, datastore.Self, fileManagement)
}

func firstFault(faults ...fault) fault {
	for _, each := range faults {
		if each != nil {
			return each
		}
	}
	return nil
}

func because(reason string) cns.CnsFault {
	return cns.CnsFault{Reason: reason}
}

// belowCNS is how CNS passes on a fault of the layer beneath: its own reason says nothing.
func belowCNS(cause fault) fault {
	if cause == nil {
		return nil
	}
	wrapped := because("VSLM task failed")
	wrapped.FaultCause = localized(cause)
	if invalid, ok := cause.(*types.InvalidDeviceSpec); ok {
		wrapped.FaultCause.LocalizedMessage = fmt.Sprintf("Invalid configuration for device '%d'.", invalid.DeviceIndex)
	}
	return &wrapped
}

func localized(refusal fault) *types.LocalizedMethodFault {
	if refusal == nil {
		return nil
	}
	message := fmt.Sprintf("%T", refusal)
	if own, ok := refusal.(cns.BaseCnsFault); ok {
		message = "CnsFault error: " + own.GetCnsFault().Reason
	}
	return &types.LocalizedMethodFault{Fault: refusal, LocalizedMessage: message}
}

type faultPlace string

const (
	inSOAP  faultPlace = "Soap"
	inTask  faultPlace = "Task"
	inEntry faultPlace = "Entry"
	// emptyResult has no fault. The call takes effect, and its result has no entry.
	emptyResult faultPlace = "EmptyResult"
)

// Failure is a fault for the next call of a CNS method. Fault is a type's name, and its cause's after a slash.
type Failure struct {
	Method, Fault string
	Place         faultPlace
}

// FailNext adds a failure behind those that wait for the method.
func (s *Store) FailNext(_ context.Context, failure Failure) (Nothing, error) {
	if !strings.HasPrefix(failure.Method, "Cns") {
		return Nothing{}, fmt.Errorf("%s is not a method of CNS", failure.Method)
	}
	for name := range strings.SplitSeq(failure.Fault, "/") {
		if failure.Place != emptyResult && newFault(name, "") == nil {
			return Nothing{}, fmt.Errorf("there is no fault %q", name)
		}
	}
	s.cns.failures[failure.Method] = append(s.cns.failures[failure.Method], failure)
	return Nothing{}, nil
}

func (s *Store) nextFailure(method string) (next Failure) {
	if waiting := s.cns.failures[method]; len(waiting) > 0 {
		next, s.cns.failures[method] = waiting[0], waiting[1:]
	}
	return next
}

// at gives the fault if it belongs in that place.
func (f Failure) at(place faultPlace, volume string) fault {
	if f.Place != place {
		return nil
	}
	name, cause, _ := strings.Cut(f.Fault, "/")
	made := newFault(name, volume)
	made.GetMethodFault().FaultCause = localized(newFault(cause, volume))
	return made
}

// newFault gives nil for a name that is no fault's.
func newFault(name, volume string) fault {
	kind, exists := types.TypeFunc()(name)
	if !exists || kind.Kind() != reflect.Struct {
		return nil
	}
	value := reflect.New(kind)
	made, _ := value.Interface().(fault)
	if own, ok := made.(cns.BaseCnsFault); ok {
		own.GetCnsFault().Reason = "VSLM task failed"
		if field := value.Elem().FieldByName("VolumeId"); field.IsValid() {
			field.Set(reflect.ValueOf(volumeID(volume)))
		}
	}
	return made
}
