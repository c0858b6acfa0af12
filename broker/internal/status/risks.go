package status

import (
	"fmt"
	"slices"

	"github.com/ikada-io/ikada/internal/admin"
	"github.com/ikada-io/ikada/metadata"
)

// RestartRisks lists what clients would lose if the broker stopped now. It is empty for a broker that
// is not running.
func (v View) RestartRisks(id int32) []admin.Risk {
	risks := []admin.Risk{}
	broker := v.Image.Broker(id)
	if broker == nil || broker.State != metadata.Live {
		return risks
	}
	others := 0
	for b := range v.Image.Brokers() {
		if b.ID != id && b.State == metadata.Live && slices.Contains(v.Voters, b.Node) {
			others++
		}
	}
	if voters := len(v.Voters); slices.Contains(v.Voters, broker.Node) && others <= voters/2 {
		risks = append(risks, admin.Risk{
			What: fmt.Sprintf("only %d of %d voter(s) would be left, so there would be no controller", others, voters), Lasting: voters-1 <= voters/2,
		})
	}
	for _, lasting := range []bool{false, true} {
		count, example := 0, ""
		for p := range v.Image.Partitions() {
			if slices.Contains(p.ISR, id) && len(p.ISR) <= int(p.MinISR) && lasting == (len(p.OriginalReplicas()) <= int(p.MinISR)) {
				if count++; count == 1 {
					example = fmt.Sprintf("%s-%d", v.Image.Topic(p.Key.Topic).Name, p.Key.Partition)
				}
			}
		}
		if count > 0 {
			risks = append(risks, admin.Risk{What: fmt.Sprintf("%d partition(s), such as %s, would be below min.insync.replicas", count, example), Lasting: lasting})
		}
	}
	return risks
}
