package assignment

import (
	"fmt"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"
)

// drawStreamsSpec leaves previous tasks and offsets anywhere, even on tasks that are gone.
func drawStreamsSpec(t *rapid.T) StreamsSpec {
	p := StreamsSpec{Standbys: rapid.IntRange(0, 3).Draw(t, "standbys")}
	for i := range rapid.IntRange(0, 3).Draw(t, "subtopologies") {
		p.Subtopologies = append(p.Subtopologies, Subtopology{fmt.Sprint(i), rapid.Int32Range(0, 8).Draw(t, "tasks"), rapid.Bool().Draw(t, "stateful")})
	}
	task := rapid.Custom(func(t *rapid.T) Task {
		return Task{Role(rapid.IntRange(0, 1).Draw(t, "role")), fmt.Sprint(rapid.IntRange(0, 3).Draw(t, "subtopology")), rapid.Int32Range(0, 8).Draw(t, "partition")}
	})
	tag := rapid.SampledFrom([]string{"", "a", "b"})
	for range rapid.IntRange(1, 10).Draw(t, "members") {
		p.Members = append(p.Members, StreamsMember{
			Process:  fmt.Sprint(rapid.IntRange(0, 4).Draw(t, "process")),
			Location: Location{tag.Draw(t, "zone"), tag.Draw(t, "cell")},
			Previous: NewSet(rapid.SliceOfN(task, 0, 12).Draw(t, "previous")),
			Offsets:  rapid.MapOfN(task, rapid.Int64Range(0, 5), 0, 4).Draw(t, "offsets"),
		})
	}
	return p
}

func (p StreamsSpec) after(sets []Tasks) StreamsSpec {
	p.Members = slices.Clone(p.Members)
	for i := range p.Members {
		p.Members[i].Previous = sets[i]
	}
	return p
}

func inRole(tasks Tasks, role Role) Tasks {
	found, _ := tasks.Split(func(task Task) bool { return task.Role == role })
	return found
}

// instances returns a group of one stateful subtopology, whose processes have the given numbers of threads.
func instances(tasks int32, standbys int, threads ...int) StreamsSpec {
	p := StreamsSpec{Subtopologies: []Subtopology{{"0", tasks, true}}, Standbys: standbys}
	for process, count := range threads {
		p.Members = append(p.Members, slices.Repeat([]StreamsMember{{Process: fmt.Sprint(process)}}, count)...)
	}
	return p
}

func TestStickyPlacesEveryTaskAndNoneTwiceOnAProcess(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		p := drawStreamsSpec(t)
		sets := Sticky(p)
		var got, want []Task
		var activeCounts []int
		byProcess := map[string][]Task{}
		for i, set := range sets {
			got, activeCounts = append(got, set...), append(activeCounts, len(inRole(set, Active)))
			onProcess := byProcess[p.Members[i].Process]
			for _, task := range set {
				require.NotContains(t, onProcess, task.As(Active))
				onProcess = append(onProcess, task.As(Active))
			}
			byProcess[p.Members[i].Process] = onProcess
		}
		for _, subtopology := range p.Subtopologies {
			for index := range subtopology.Tasks {
				if want = append(want, Task{Active, subtopology.ID, index}); subtopology.Stateful {
					want = append(want, slices.Repeat([]Task{{Standby, subtopology.ID, index}}, min(p.Standbys, len(byProcess)-1))...)
				}
			}
		}
		require.ElementsMatch(t, want, got)
		require.LessOrEqual(t, slices.Max(activeCounts)-slices.Min(activeCounts), 1)
		for i, again := range Sticky(p.after(sets)) {
			require.Equal(t, inRole(sets[i], Active), inRole(again, Active), "an unchanged group keeps its active tasks")
		}
	})
}

func TestStickyMovesOnlyWhatANewMemberNeeds(t *testing.T) {
	p := instances(12, 1, 1, 1, 1)
	before := Sticky(p)
	p = p.after(before)
	require.Equal(t, before, Sticky(p))
	p.Members = append(p.Members, StreamsMember{Process: "new"})
	after := Sticky(p)
	for i, set := range after {
		require.Len(t, set, 6)
		if i < len(before) {
			require.Subset(t, before[i], inRole(set, Active))
		}
	}
}

func TestStickyFailsOverToStandbys(t *testing.T) {
	p := instances(6, 1, 1, 1, 1)
	p = p.after(Sticky(p))
	p.Members = p.Members[1:]
	for i, set := range Sticky(p) {
		require.Len(t, inRole(set, Active), 3)
		for _, task := range inRole(set, Active) {
			require.True(t, p.Members[i].Previous.Overlaps(Tasks{task, task.As(Standby)}), "member %d has no state for %v", i, task)
		}
	}
}

func TestStickyGivesANewProcessItsShareOfFewTasks(t *testing.T) {
	p := instances(4, 0, 4, 4)
	copy(p.Members, instances(4, 0, 4).after(Sticky(instances(4, 0, 4))).Members)
	require.Len(t, slices.Concat(Sticky(p)[4:]...), 2)
}

func TestStickyStartsTasksWhereTheirStateIsNewest(t *testing.T) {
	p, first, second := instances(2, 0, 1, 1), Task{Active, "0", 0}, Task{Active, "0", 1}
	p.Members[0].Offsets, p.Members[1].Offsets = map[Task]int64{first: 5, second: 9}, map[Task]int64{first: 9, second: 5}
	require.Equal(t, []Tasks{{second}, {first}}, Sticky(p))
}

// inZones returns a group with one process, of one thread, in each of the given zones.
func inZones(tasks int32, standbys int, zones ...string) StreamsSpec {
	p := instances(tasks, standbys, slices.Repeat([]int{1}, len(zones))...)
	for i, zone := range zones {
		p.Members[i].Location[0] = zone
	}
	return p
}

// locationsOf returns, for each task, the locations that have it in either role.
func (p StreamsSpec) locationsOf(sets []Tasks) map[Task]map[Location]bool {
	locations := map[Task]map[Location]bool{}
	for i, set := range sets {
		for _, task := range set {
			if task = task.As(Active); locations[task] == nil {
				locations[task] = map[Location]bool{}
			}
			locations[task][p.Members[i].Location] = true
		}
	}
	return locations
}

func TestStandbysGoToOtherZonesWhereverTheyWere(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		zones := rapid.SliceOfN(rapid.SampledFrom([]string{"a", "b", "c"}), 1, 10).Draw(t, "zones")
		tasks, standbys := rapid.Int32Range(1, 20).Draw(t, "tasks"), rapid.IntRange(0, 3).Draw(t, "standbys")
		p := inZones(tasks, standbys, zones...).after(Sticky(inZones(tasks, standbys, make([]string, len(zones))...)))
		distinct := len(slices.Compact(slices.Sorted(slices.Values(zones))))
		for task, locations := range p.locationsOf(Sticky(p)) {
			require.Len(t, locations, min(1+standbys, distinct), task)
		}
	})
}

func TestAStandbyDiffersInAsManyTagsAsItCan(t *testing.T) {
	p := instances(8, 1, 1, 1, 1, 1)
	for i, location := range []Location{{"a", "x"}, {"a", "y"}, {"b", "x"}, {"b", "y"}} {
		p.Members[i].Location = location
	}
	sets := Sticky(p)
	for i, set := range sets {
		for _, task := range inRole(set, Active) {
			require.Contains(t, sets[3-i], task.As(Standby))
		}
	}
}

func TestASmallZoneSharesItsStandbysAndKeepsThem(t *testing.T) {
	zones := []string{"a", "a", "a", "a", "a", "a", "b", "b"}
	p := inZones(24, 1, zones...).after(append(Sticky(inZones(24, 1, zones[:7]...)), nil))
	sets := Sticky(p)
	require.Len(t, sets[6], 12)
	require.Len(t, sets[7], 12)
	require.Equal(t, sets, Sticky(p.after(sets)))
}

func TestStandbysAreSpreadOverMoreLocationsThanAreCompared(t *testing.T) {
	var zones []string
	for i := range 3 * maxLocationsCompared {
		zones = append(zones, fmt.Sprint(i/2))
	}
	p := inZones(1000, 2, zones...)
	for task, locations := range p.locationsOf(Sticky(p)) {
		require.Len(t, locations, 3, task)
	}
}
