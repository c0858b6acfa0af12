//go:build !linux

package machine

import (
	"errors"
	"os"
)

func syncData(file *os.File) error { return file.Sync() }

func dropCache(*os.File) error { return errors.ErrUnsupported }
