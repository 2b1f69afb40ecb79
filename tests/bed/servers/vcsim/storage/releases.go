package storage

import (
	"slices"
	"strconv"
	"strings"
)

// release is the first three numbers of vCenter's version.
type release [3]int

var (
	firstWithCNS             = release{6, 7, 3}
	firstWithSnapshots       = release{7, 0, 3}
	firstWithRelocation      = release{8, 0, 0}
	firstWithPreciseFaults   = release{8, 0, 0}
	firstToProtectRegistered = release{8, 0, 3}
	firstWithChosenIDs       = release{9, 1, 0}
)

// vsanVersions has the versions of the API that CNS is part of, newest first.
var vsanVersions = []struct {
	since release
	name  string
}{
	{release{9, 1, 0}, "9.1.0.0"},
	{release{9, 0, 0}, "9.0.0.0"},
	{release{8, 0, 3}, "8.0.0.4"},
	{release{8, 0, 2}, "8.0.0.3"},
	{release{8, 0, 1}, "8.0.0.2"},
	{release{8, 0, 0}, "8.0.0.1"},
	{release{7, 0, 3}, "vSAN 7.0U3"},
	{release{7, 0, 2}, "vSAN 7.0U2"},
	{release{7, 0, 1}, "vSAN 7.0U1"},
	{release{7, 0, 0}, "7.0"},
	{release{6, 7, 3}, "vSAN 6.7U3"},
}

func parseRelease(version string) (parsed release) {
	for index, number := range strings.Split(version, ".") {
		if index < len(parsed) {
			parsed[index], _ = strconv.Atoi(number)
		}
	}
	return parsed
}

func (r release) atLeast(other release) bool {
	return slices.Compare(r[:], other[:]) >= 0
}

// vsanVersions lists those that the release speaks, newest first.
func (r release) vsanVersions() (names []string) {
	for _, version := range vsanVersions {
		if r.atLeast(version.since) {
			names = append(names, version.name)
		}
	}
	return names
}
