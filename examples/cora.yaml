# The Adamic/Adar index of two papers in the Cora citation graph, from their neighbours. Needs STUDY_DATA.
models: [j_lstm, h_lstm, hats]
tasks: [adamic_adar]
trials: 6
epochs: 27
seeds: 2
space:
  hidden_size: {low: 16, high: 48, log: true}
