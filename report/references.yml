nlc:
  type: article
  title: "The Nonlinearity Coefficient: Predicting Overfitting in Deep Neural Networks"
  author: ["Philipp, George", "Carbonell, Jaime G."]
  date: 2018
  url: https://arxiv.org/abs/1806.00179v1
affinity:
  type: article
  title: Understanding Deep Neural Networks through the Lens of their Non-Linearity
  author: ["Bouniot, Quentin", "Redko, Ievgen", "Mallasto, Anton", "Laclau, Charlotte", "Arndt, Karol", "Struckmeier, Oliver", "Heinonen, Markus", "Kyrki, Ville", "Kaski, Samuel"]
  date: 2023
  url: https://arxiv.org/abs/2310.11439
