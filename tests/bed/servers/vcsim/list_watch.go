package main

import (
	"context"
	"reflect"
	"slices"
	"strconv"
	"sync"
	"time"

	"github.com/vmware/govmomi/simulator"
	"github.com/vmware/govmomi/vim25"
	"github.com/vmware/govmomi/vim25/methods"
	"github.com/vmware/govmomi/vim25/mo"
	"github.com/vmware/govmomi/vim25/soap"
	"github.com/vmware/govmomi/vim25/types"
)

const (
	// vCenter sends no more objects in one reply, whatever the client asks for.
	mostObjectUpdates = 100
	// Changes that come together are reported together.
	gathering = 20 * time.Millisecond
)

type objectSet = map[types.ManagedObjectReference]bool

// listWatch is a collector whose one filter covers a list view. It reports only what has changed, as vCenter
// does. The simulator's own reads every member at each change of any object, and sends them all again at each
// change of the view.
type listWatch struct {
	*simulator.PropertyCollector
	filter     types.ManagedObjectReference
	view       types.ManagedObjectReference
	properties []types.PropertySpec

	// turn guards what only a wait uses.
	turn  sync.Mutex
	shown map[types.ManagedObjectReference]map[string]types.AnyType
	// due are the objects of the last calculation that have not fitted into a reply yet.
	due      []types.ManagedObjectReference
	isMember objectSet
	version  int

	// lock is taken while the simulator holds an object's, so no object may be locked under it.
	lock    sync.Mutex
	changed objectSet
	gone    objectSet
	cancel  context.CancelFunc
}

func interceptListWatches(registry *simulator.Registry) {
	earlier, root := registry.Handler, registry.Get(vim25.ServiceInstance)
	shared := root.(*simulator.ServiceInstance).Content.PropertyCollector
	registry.Handler = func(ctx *simulator.Context, method *simulator.Method) (mo.Reference, types.BaseMethodFault) {
		request, createsFilter := method.Body.(*types.CreateFilter)
		if createsFilter && ctx.Session != nil && method.This != shared && coversListView(request.Spec) {
			if plain, ok := ctx.Session.Get(method.This).(*simulator.PropertyCollector); ok && len(plain.Filter) == 0 {
				ctx.Session.Registry.Put(&listWatch{PropertyCollector: plain, changed: objectSet{}, gone: objectSet{}})
			}
		}
		return earlier(ctx, method)
	}
}

func coversListView(spec types.PropertyFilterSpec) bool {
	return len(spec.ObjectSet) == 1 && spec.ObjectSet[0].Obj.Type == "ListView"
}

func (w *listWatch) CreateFilter(ctx *simulator.Context, request *types.CreateFilter) soap.HasFault {
	w.turn.Lock()
	defer w.turn.Unlock()
	if w.shown != nil {
		return &methods.CreateFilterBody{Fault_: simulator.Fault("the bed takes one filter here", &types.NotSupported{})}
	}
	w.filter = types.ManagedObjectReference{Type: "PropertyFilter", Value: w.Self.Value + "-filter"}
	w.view, w.properties = request.Spec.ObjectSet[0].Obj, request.Spec.PropSet
	w.shown = map[types.ManagedObjectReference]map[string]types.AnyType{}
	w.note(w.view, false)
	ctx.Map.AddHandler(w)
	return &methods.CreateFilterBody{Res: &types.CreateFilterResponse{Returnval: w.filter}}
}

func (w *listWatch) PutObject(_ *simulator.Context, object mo.Reference) {
	w.note(object.Reference(), false)
}

func (w *listWatch) UpdateObject(_ *simulator.Context, object mo.Reference, _ []types.PropertyChange) {
	w.lock.Lock()
	defer w.lock.Unlock()
	w.changed[object.Reference()] = true
}

// RemoveObject is called before the object has left the registry.
func (w *listWatch) RemoveObject(_ *simulator.Context, object types.ManagedObjectReference) {
	w.note(object, true)
}

func (w *listWatch) note(object types.ManagedObjectReference, isGone bool) {
	w.lock.Lock()
	defer w.lock.Unlock()
	w.changed[object] = true
	if delete(w.gone, object); isGone {
		w.gone[object] = true
	}
}

func (w *listWatch) CancelWaitForUpdates(*types.CancelWaitForUpdates) soap.HasFault {
	w.replaceWait(nil)
	return &methods.CancelWaitForUpdatesBody{Res: new(types.CancelWaitForUpdatesResponse)}
}

func (w *listWatch) DestroyPropertyCollector(ctx *simulator.Context, request *types.DestroyPropertyCollector) soap.HasFault {
	w.replaceWait(nil)
	return w.PropertyCollector.DestroyPropertyCollector(ctx, request)
}

func (w *listWatch) replaceWait(cancel context.CancelFunc) {
	w.lock.Lock()
	defer w.lock.Unlock()
	if w.cancel != nil {
		w.cancel()
	}
	w.cancel = cancel
}

func (w *listWatch) WaitForUpdatesEx(ctx *simulator.Context, request *types.WaitForUpdatesEx) soap.HasFault {
	waiting, cancel := context.WithCancel(context.Background())
	defer cancel()
	w.replaceWait(cancel)
	w.turn.Lock()
	defer w.turn.Unlock()

	limit, isBrief := mostObjectUpdates, false
	var expiry <-chan time.Time
	if options := request.Options; options != nil {
		if options.MaxObjectUpdates > 0 {
			limit = min(limit, int(options.MaxObjectUpdates))
		}
		if seconds := options.MaxWaitSeconds; seconds != nil {
			isBrief, expiry = *seconds == 0, time.After(time.Duration(*seconds)*time.Second)
		}
	}
	reply := new(types.WaitForUpdatesExResponse)
	for {
		wasTruncated := len(w.due) > 0
		if !wasTruncated {
			w.calculate(ctx)
		}
		if page := w.page(ctx, limit); page.FilterSet != nil || wasTruncated || request.Version == "" {
			reply.Returnval = page
		}
		if reply.Returnval != nil || isBrief {
			return &methods.WaitForUpdatesExBody{Res: reply}
		}
		select {
		case <-waiting.Done():
			return &methods.WaitForUpdatesExBody{Fault_: simulator.Fault("", new(types.RequestCanceled))}
		case <-expiry:
			isBrief = true
		case <-time.After(gathering):
		}
	}
}

func (w *listWatch) page(ctx *simulator.Context, limit int) *types.UpdateSet {
	var updates []types.ObjectUpdate
	for ; len(w.due) > 0 && len(updates) < limit; w.due = w.due[1:] {
		if object := w.due[0]; w.isMember[object] {
			updates = append(updates, w.compare(ctx, object)...)
		} else {
			delete(w.shown, object)
			updates = append(updates, types.ObjectUpdate{Kind: types.ObjectUpdateKindLeave, Obj: object})
		}
	}
	w.version++
	set := &types.UpdateSet{Version: strconv.Itoa(w.version), Truncated: new(len(w.due) > 0)}
	if updates != nil {
		set.FilterSet = []types.PropertyFilterUpdate{{Filter: w.filter, ObjectSet: updates}}
	}
	return set
}

// calculate finds the objects that may differ from what the client has been told of them.
func (w *listWatch) calculate(ctx *simulator.Context) {
	w.lock.Lock()
	changed := w.changed
	w.changed = objectSet{}
	w.lock.Unlock()
	if len(changed) == 0 {
		return
	}
	var members []types.ManagedObjectReference
	members, w.isMember = w.members(ctx)
	for object := range w.shown {
		if !w.isMember[object] {
			w.due = append(w.due, object)
		}
	}
	for _, object := range members {
		if _, isShown := w.shown[object]; !isShown || changed[object] {
			w.due = append(w.due, object)
		}
	}
}

func (w *listWatch) members(ctx *simulator.Context) (members []types.ManagedObjectReference, isMember objectSet) {
	if view, exists := ctx.Session.Get(w.view).(*simulator.ListView); exists {
		ctx.WithLock(view, func() { members = slices.Clone(view.View) })
	}
	w.lock.Lock()
	defer w.lock.Unlock()
	members, isMember = slices.DeleteFunc(members, func(object types.ManagedObjectReference) bool { return w.gone[object] }), objectSet{}
	for _, object := range members {
		isMember[object] = true
	}
	return members, isMember
}

// compare gives one update, or none if the object is missing or as it was.
func (w *listWatch) compare(ctx *simulator.Context, object types.ManagedObjectReference) []types.ObjectUpdate {
	spec := types.PropertyFilterSpec{PropSet: w.properties, ObjectSet: []types.ObjectSpec{{Obj: object}}}
	request := &types.RetrievePropertiesEx{SpecSet: []types.PropertyFilterSpec{spec}}
	read := w.RetrievePropertiesEx(ctx, request).(*methods.RetrievePropertiesExBody).Res
	if read == nil || len(read.Returnval.Objects) == 0 {
		return nil
	}
	before, isShown := w.shown[object]
	update, now := types.ObjectUpdate{Kind: types.ObjectUpdateKindEnter, Obj: object}, map[string]types.AnyType{}
	for _, property := range read.Returnval.Objects[0].PropSet {
		now[property.Name] = property.Val
	}
	for _, wanted := range w.properties {
		for _, path := range wanted.PathSet {
			// An object's first update names its unset properties too.
			if wanted.Type == object.Type && (!isShown || !reflect.DeepEqual(before[path], now[path])) {
				change := types.PropertyChange{Name: path, Op: types.PropertyChangeOpAssign, Val: now[path]}
				update.ChangeSet = append(update.ChangeSet, change)
			}
		}
	}
	w.shown[object] = now
	if isShown {
		if update.Kind = types.ObjectUpdateKindModify; len(update.ChangeSet) == 0 {
			return nil
		}
	}
	return []types.ObjectUpdate{update}
}
