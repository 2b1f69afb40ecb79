package storage

// defects make vCenter behave as the product assumes that it does not. The self-test must notice each.
type defects struct {
	IgnoresKeepAfterDeleteVM  bool
	IgnoresLocks              bool
	IgnoresEmptyReconfigure   bool
	MovesRenewUUID            bool
	SnapshotsIndependentDisks bool
}
