//go:build !linux

package workloads

import "errors"

func (*Trial) mountDisks(int64) (cutPower func() error, err error) { return nil, errors.ErrUnsupported }
