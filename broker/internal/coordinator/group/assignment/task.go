package assignment

import (
	"cmp"
	"iter"
)

// Role is the way in which a member holds a task.
type Role int8

const (
	// Active is the role of the one member that processes the task's records.
	Active Role = iota
	// Standby is the role of a member that keeps a copy of the task's state.
	Standby
)

// Task is a Kafka Streams task in a role: one partition of each topic that a subtopology reads.
type Task struct {
	Role        Role
	Subtopology string
	Partition   int32
}

// Tasks is a set of tasks.
type Tasks = SetOf[Task]

// Compare orders tasks by role, subtopology and partition.
func (t Task) Compare(other Task) int {
	return cmp.Or(cmp.Compare(t.Role, other.Role), cmp.Compare(t.Subtopology, other.Subtopology), cmp.Compare(t.Partition, other.Partition))
}

// As returns the same task in the given role.
func (t Task) As(role Role) Task {
	t.Role = role
	return t
}

// AppendTasks appends the given partitions of one subtopology to tasks.
func AppendTasks(tasks []Task, role Role, subtopology string, partitions []int32) []Task {
	for _, index := range partitions {
		tasks = append(tasks, Task{role, subtopology, index})
	}
	return tasks
}

// BySubtopology lists each subtopology that has tasks of a role in the set, with their partitions.
func BySubtopology(s Tasks, role Role) iter.Seq2[string, []int32] {
	inRole, _ := s.Split(func(t Task) bool { return t.Role == role })
	return runs(inRole, func(t Task) (string, int32) { return t.Subtopology, t.Partition })
}
