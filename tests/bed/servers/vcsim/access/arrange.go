package access

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/vmware/govmomi/vim25/mo"
)

// Restriction is a role, and the file with VMware's table.
type Restriction struct {
	Table string
	Role  Role
}

// Change is about one object. Only granting and revoking read the privilege.
type Change struct {
	Object    struct{ Kind, ID string }
	Privilege string
}

// Restrict leaves the account with nothing but the role. It also holds for live sessions.
func (g *Guard) Restrict(_ context.Context, request Restriction) (struct{}, error) {
	loaded, err := loadTable(request.Table)
	if err != nil {
		return struct{}{}, err
	}
	g.lock.Lock()
	defer g.lock.Unlock()
	g.table, g.role = loaded, request.Role
	clear(g.changed)
	return struct{}{}, nil
}

// Grant adds a privilege to those that the account has on an object.
func (g *Guard) Grant(_ context.Context, request Change) (struct{}, error) {
	return struct{}{}, g.change(request, func(held []string) []string { return append(held, request.Privilege) })
}

// Revoke takes one away.
func (g *Guard) Revoke(_ context.Context, request Change) (struct{}, error) {
	return struct{}{}, g.change(request, func(held []string) []string {
		return slices.DeleteFunc(held, func(privilege string) bool { return privilege == request.Privilege })
	})
}

// MakeReadOnly puts the built-in Read-only role on an object.
func (g *Guard) MakeReadOnly(_ context.Context, request Change) (struct{}, error) {
	return struct{}{}, g.change(request, func([]string) []string { return withReadOnly(nil) })
}

// RemoveAccess puts the built-in No access role on an object.
func (g *Guard) RemoveAccess(_ context.Context, request Change) (struct{}, error) {
	return struct{}{}, g.change(request, func([]string) []string { return nil })
}

// change gives the object a permission of its own, which propagates unless it replaces one that did not.
func (g *Guard) change(request Change, edit func(held []string) []string) error {
	g.lock.Lock()
	defer g.lock.Unlock()
	if g.table == nil {
		return errors.New("the account is an administrator; restrict it first")
	}
	entity, ok := g.registry.Get(reference{Type: request.Object.Kind, Value: request.Object.ID}).(mo.Entity)
	if !ok {
		return fmt.Errorf("%s is not in the inventory", request.Object.ID)
	}
	earlier, hadOwn := g.permissionOn(entity)
	g.changed[entity.Reference()] = permission{edit(slices.Clone(g.privilegesOn(entity))), !hadOwn || earlier.propagates}
	return nil
}
