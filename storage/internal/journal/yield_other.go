//go:build !linux

package journal

func yieldThread() {}
