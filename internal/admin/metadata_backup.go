package admin

import "context"

// Backup is the contents of a backup file.
type Backup struct {
	Data []byte `json:"data"`
}

// Backup gives the contents of a backup file, with every change that was made before the call.
func (c *Client) Backup(ctx context.Context) ([]byte, error) {
	backup, err := call[Backup](ctx, c, OpBackup, struct{}{})
	return backup.Data, err
}
