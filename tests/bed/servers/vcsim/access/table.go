package access

import (
	"cmp"
	"encoding/json"
	"os"
	"reflect"
	"strings"

	"github.com/vmware/govmomi/simulator"
)

// table is what VMware declares of privileges, as scripts/dump_vsphere_schema.py writes it.
type table struct {
	Types map[string]struct {
		Base   string
		Fields []field
	}
	// Methods is keyed by urn:<namespace>/<name>.
	Methods map[string]struct {
		Privilege string
		Fields    []field
	}
}

// field is a method's parameter or an object's property.
type field struct{ Name, Privilege string }

func loadTable(path string) (*table, error) {
	content, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	loaded := new(table)
	return loaded, json.Unmarshal(content, loaded)
}

// needsOf gives what a method takes on its receiver, and on the objects among its arguments.
func (t *table) needsOf(namespace string, method *simulator.Method) (needs []need) {
	declared := t.Methods["urn:"+namespace+"/"+method.Name]
	if declared.Privilege != "" {
		needs = append(needs, need{method.This, declared.Privilege})
	}
	for _, parameter := range declared.Fields {
		if parameter.Privilege == "" {
			continue
		}
		for _, object := range referencesIn(method.Body, parameter.Name) {
			needs = append(needs, need{object, parameter.Privilege})
		}
	}
	return needs
}

func referencesIn(request any, parameter string) []reference {
	argument := reflect.ValueOf(request).Elem().FieldByNameFunc(func(name string) bool {
		return strings.EqualFold(name, parameter)
	})
	if !argument.IsValid() || argument.IsZero() {
		return nil
	}
	switch value := argument.Interface().(type) {
	case reference:
		return []reference{value}
	case *reference:
		return []reference{*value}
	case []reference:
		return value
	}
	return nil
}

// toRead gives the privilege for a property path. A property that declares none takes System.Read.
func (t *table) toRead(kind, path string) string {
	name := path[:strings.IndexAny(path+".", ".[")]
	for ; kind != ""; kind = t.Types[kind].Base {
		for _, property := range t.Types[kind].Fields {
			if property.Name == name {
				return cmp.Or(property.Privilege, read)
			}
		}
	}
	return read
}
