package storage

import (
	"crypto/rand"
	"encoding/hex"
	"strings"
)

// diskUUID is 32 hex digits in lower case.
type diskUUID string

// vmwarePrefix starts each generated disk UUID. vSphere prints its letter, and no other, in upper case.
const vmwarePrefix = "6000c29"

func newDiskUUID() diskUUID {
	return diskUUID(vmwarePrefix + randomHex(16)[len(vmwarePrefix):])
}

func parseDiskUUID(text string) (diskUUID, bool) {
	digits := strings.ToLower(strings.NewReplacer(" ", "", "-", "").Replace(text))
	bytes, err := hex.DecodeString(digits)
	return diskUUID(digits), err == nil && len(bytes) == 16
}

func (u diskUUID) cased() string {
	if rest, ok := strings.CutPrefix(string(u), vmwarePrefix); ok {
		return strings.ToUpper(vmwarePrefix) + rest
	}
	return string(u)
}

// dashed is the form in VM backings.
func (u diskUUID) dashed() string {
	return dashed(u.cased())
}

// spaced is the form in descriptors and in the disk manager's methods.
func (u diskUUID) spaced() string {
	var bytes []string
	for digits := u.cased(); digits != ""; digits = digits[2:] {
		bytes = append(bytes, digits[:2])
	}
	return strings.Join(bytes[:8], " ") + "-" + strings.Join(bytes[8:], " ")
}

func randomUUID() string {
	return dashed(randomHex(16))
}

func dashed(digits string) string {
	return strings.Join([]string{digits[:8], digits[8:12], digits[12:16], digits[16:20], digits[20:]}, "-")
}

func randomHex(bytes int) string {
	random := make([]byte, bytes)
	_, _ = rand.Read(random)
	return hex.EncodeToString(random)
}
