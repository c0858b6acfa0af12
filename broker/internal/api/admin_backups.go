package api

import "github.com/ikada-io/ikada/internal/admin"

// backupOperation returns the function that runs an operation on the backup, or nil if there is none of that name. A
// verification changes nothing, but downloads the whole store, so it too is for the cluster's administrators.
func (h *adminHandler) backupOperation(name admin.Operation) adminFunc {
	switch name {
	case admin.OpBackupStatus:
		return requiring(opDescribe, forAnyCaller(h.backups.Status))
	case admin.OpBackUpNow:
		return requiring(opAlter, forAnyCaller(h.backups.BackUpNow))
	case admin.OpSweepBackup:
		return requiring(opAlter, forAnyCaller(h.backups.Sweep))
	case admin.OpVerifyBackup:
		return requiring(opAlter, forAnyCaller(h.backups.Verify))
	case admin.OpRepairBackup:
		return requiring(opAlter, forAnyCaller(h.backups.Repair))
	case admin.OpRestore:
		return requiring(opAlter, forAnyCaller(h.backups.Restore))
	default:
		return nil
	}
}
