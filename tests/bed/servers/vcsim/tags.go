package main

import (
	"context"

	"github.com/vmware/govmomi/vapi/rest"
	"github.com/vmware/govmomi/vapi/tags"
	"github.com/vmware/govmomi/vim25"
	"github.com/vmware/govmomi/vim25/soap"
)

type tagging struct {
	Object        reference
	Category, Tag string
}

func (l *logins) attachTag(ctx context.Context, request tagging) (nothing, error) {
	return nothing{}, l.withTag(ctx, request, func(manager *tags.Manager, id string) error {
		return manager.AttachTag(ctx, id, request.Object)
	})
}

func (l *logins) detachTag(ctx context.Context, request tagging) (nothing, error) {
	return nothing{}, l.withTag(ctx, request, func(manager *tags.Manager, id string) error {
		return manager.DetachTag(ctx, id, request.Object)
	})
}

// withTag creates the category and the tag if they are new, in a login that lasts for the call.
func (l *logins) withTag(ctx context.Context, request tagging, use func(*tags.Manager, string) error) error {
	client := rest.NewClient(&vim25.Client{Client: soap.NewClient(l.service.Listen, true)})
	if err := client.Login(ctx, l.userinfo()); err != nil {
		return err
	}
	defer client.Logout(ctx)
	manager := tags.NewManager(client)

	category, err := ensureCategory(ctx, manager, request.Category)
	if err != nil {
		return err
	}
	tag, err := ensureTag(ctx, manager, category, request.Tag)
	if err != nil {
		return err
	}
	return use(manager, tag)
}

func ensureCategory(ctx context.Context, manager *tags.Manager, name string) (string, error) {
	if existing, err := manager.GetCategory(ctx, name); err == nil {
		return existing.ID, nil
	}
	return manager.CreateCategory(ctx, &tags.Category{Name: name, Cardinality: "MULTIPLE"})
}

func ensureTag(ctx context.Context, manager *tags.Manager, category, name string) (string, error) {
	if existing, err := manager.GetTagForCategory(ctx, name, category); err == nil {
		return existing.ID, nil
	}
	return manager.CreateTag(ctx, &tags.Tag{Name: name, CategoryID: category})
}
