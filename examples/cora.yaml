# The Adamic/Adar index of two papers in the Cora citation graph (McCallum et al. 2000; Sen et al. 2008).
# The graph is downloaded, unless the folder in STUDY_DATA has it.
models: [j_lstm, h_lstm, hats]
tasks: [adamic_adar]
trials: 6
epochs: 27
seeds: 2
space:
  hidden_size: {low: 16, high: 48, log: true}
