package status

import (
	"maps"
	"net/url"
	"slices"

	"github.com/ikada-io/ikada/internal/admin"
	"github.com/ikada-io/ikada/internal/scram"
	"github.com/ikada-io/ikada/metadata"
)

// entity is a user, a client ID or an address, with its credentials and quotas.
type entity struct {
	config  object
	clients entities
}

// entities holds users or client IDs by their escaped names, as they appear in a path.
type entities map[string]*entity

func (all entities) of(selector metadata.QuotaSelector) *entity {
	name := url.QueryEscape(selector.Name)
	if selector.Scope == metadata.ScopeDefault {
		name = "<default>"
	}
	if all[name] == nil {
		all[name] = &entity{object{}, entities{}}
	}
	return all[name]
}

func (all entities) list(yield func(string, admin.Source) bool) {
	for _, name := range slices.Sorted(maps.Keys(all)) {
		source := admin.Leaf(object{"config": all[name].config})
		if clients := all[name].clients; len(clients) > 0 {
			source.Children = admin.Folder(admin.Named("clients", admin.Source{Children: clients.list})).Children
		}
		if !yield(name, source) {
			return
		}
	}
}

func (e *entity) addRates(quota *metadata.Quota) {
	for key, rate := range map[string]int64{admin.ProduceRate: quota.Produce, admin.FetchRate: quota.Fetch, admin.ConnectionRate: quota.Connection} {
		if rate > 0 {
			e.config[key] = rate
		}
	}
	for key, rate := range map[string]float64{admin.RequestPercentage: quota.Request, admin.MutationRate: quota.Mutation} {
		if rate > 0 {
			e.config[key] = rate
		}
	}
}

// users yields the nodes under /config/users. It leaves out salts and keys, against which passwords
// could be guessed.
func (v View) users(yield func(string, admin.Source) bool) {
	all := entities{}
	for u := range v.Image.Users() {
		for _, c := range u.Credentials {
			m, _ := scram.Find(int8(c.Mechanism))
			all.of(metadata.QuotaSelector{Scope: metadata.ScopeNamed, Name: u.Name}).config[m.Name] = object{"iterations": c.Iterations}
		}
	}
	for quota := range v.Image.Quotas() {
		switch e := quota.Entity; {
		case e.User.Scope == metadata.ScopeAll:
		case e.Client.Scope == metadata.ScopeAll:
			all.of(e.User).addRates(quota)
		default:
			all.of(e.User).clients.of(e.Client).addRates(quota)
		}
	}
	all.list(yield)
}

func (v View) clients(yield func(string, admin.Source) bool) {
	all := entities{}
	for quota := range v.Image.Quotas() {
		if e := quota.Entity; e.User.Scope == metadata.ScopeAll && e.Client.Scope != metadata.ScopeAll {
			all.of(e.Client).addRates(quota)
		}
	}
	all.list(yield)
}

func (v View) addresses(yield func(string, admin.Source) bool) {
	all := entities{}
	for quota := range v.Image.Quotas() {
		if quota.Entity.Address.Scope != metadata.ScopeAll {
			all.of(quota.Entity.Address).addRates(quota)
		}
	}
	all.list(yield)
}
