# Meng et al. 2019, table 4: hyperlinks, with embeddings that never saw a tested edge, and with the paper's.
models: [deepsets, mi_cnn, j_lstm, h_lstm, hats, symmetric]
tasks:
  - {task: hyperlink, name: wiki_vote_m_4_held_out, graph: wiki_vote, m: 4, embeddings: held_out}
  - {task: hyperlink, name: cora_m_4_held_out, graph: cora, m: 4, embeddings: held_out}
  - {task: hyperlink, name: ppi_m_4_held_out, graph: ppi, m: 4, embeddings: held_out}
  - {task: hyperlink, name: wiki_vote_m_10_held_out, graph: wiki_vote, m: 10, embeddings: held_out}
  - {task: hyperlink, name: cora_m_10_held_out, graph: cora, m: 10, embeddings: held_out}
  - {task: hyperlink, name: ppi_m_10_held_out, graph: ppi, m: 10, embeddings: held_out}
  - {task: hyperlink, name: wiki_vote_m_4_whole_graph, graph: wiki_vote, m: 4, embeddings: whole_graph}
  - {task: hyperlink, name: cora_m_4_whole_graph, graph: cora, m: 4, embeddings: whole_graph}
  - {task: hyperlink, name: ppi_m_4_whole_graph, graph: ppi, m: 4, embeddings: whole_graph}
  - {task: hyperlink, name: wiki_vote_m_10_whole_graph, graph: wiki_vote, m: 10, embeddings: whole_graph}
  - {task: hyperlink, name: cora_m_10_whole_graph, graph: cora, m: 10, embeddings: whole_graph}
  - {task: hyperlink, name: ppi_m_10_whole_graph, graph: ppi, m: 10, embeddings: whole_graph}
trials: 3
epochs: 9
space: {hidden_size: {low: 16, high: 32, log: true}, truncate_k: all, mc_samples: 5, batch_size: 128}
variants:
  paper:
    models: [deepsets, mi_cnn, j_lstm, h_lstm, hats]
    trials: 1
    epochs: 4000
    patience: null
    seeds: 5
    space:
      optimizer: adam
      hidden_size: 20
      truncate_k: all
      mc_samples: 20
      learning_rate: 0.001
      batch_size: 128
      cell: lstm
      weight_decay: 0
      dropout: 0
      depth: 1
