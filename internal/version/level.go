package version

import "fmt"

// MinLevel and MaxLevel bound the cluster levels that this binary supports.
const (
	MinLevel int32 = 1
	MaxLevel int32 = 3
)

// CheckLevel fails for a level that this binary cannot follow.
func CheckLevel(level int32) error {
	if level < MinLevel || level > MaxLevel {
		return fmt.Errorf("the cluster is at level %d, but this binary supports levels %d to %d", level, MinLevel, MaxLevel)
	}
	return nil
}
