# %%
# %%node build
import networkx as nx

roads = nx.connected_watts_strogatz_graph(60, 4, 0.2, seed=1)
for a, b, road in roads.edges(data=True):
    road["minutes"] = 1 + (a * b) % 7

# %%
# %%node close
closed = sorted(roads.edges)[::40]
roads.remove_edges_from(closed)
print(roads)

# %%
# %%node slow
load = nx.betweenness_centrality(roads, weight="minutes")
nx.set_node_attributes(roads, load, "load")

# %%
# %%node districts
districts = nx.community.louvain_communities(roads, weight=None, seed=3)
centre = roads.subgraph(max(districts, key=len))

# %%
# %%node report
busiest = sorted(centre, key=lambda town: (-centre.nodes[town]["load"], town))[:3]
result = busiest, nx.shortest_path(roads, 10, 40, weight="minutes"), sorted(map(len, districts))
print(centre, busiest)
