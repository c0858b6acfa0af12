//go:build !linux

package load

import "time"

type alarm struct{}

func newAlarm() (alarm, error)      { return alarm{}, nil }
func (alarm) sleep(d time.Duration) { time.Sleep(d) }
func (alarm) close()                {}
