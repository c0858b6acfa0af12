//go:build !linux

package harness

import "os"

func openTUN(string) (*os.File, error) { return nil, ErrNoTUN }
