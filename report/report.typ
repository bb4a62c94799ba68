#import "facts.typ": *

#let title = "[Re] How non-linear is a neural network?"
#set document(title: title, author: "The nonlinearity-replication contributors", date: none)
#set page(paper: "a4", margin: (x: 2.1cm, y: 2cm), numbering: "1")
#set text(size: 10pt, lang: "en", region: "gb")
#set par(justify: true)
// The paper has tables of its own, which the text names.
#show figure.where(kind: table): set figure(supplement: "Scorecard")
#set heading(numbering: "1.1")

#align(center)[
  #text(size: 17pt, weight: "bold", title)

  A replication of the nonlinearity coefficient and the affinity score \
  The nonlinearity-replication contributors · version #facts.version
]

#pad(x: 1cm)[
  *Summary.* We replicate two measures of how non-linear a network is, from their descriptions and
  with new code. We judge #facts.totals. The nonlinearity coefficient (NLC) of an
  untrained network does predict its test error, with a rank correlation of
  #value("nlc_fig2_waveform_full_size") at the paper's size. But simple rivals do as well, and
  training does not leave it unchanged. Networks with a high NLC can fit their training set and
  stay at chance on the test set, but only on very small steps, and not under batchnorm with
  shuffled batches. The affinity score's theory and its printed values replicate. Most of its claims
  across architectures need more models than we could get. Beyond both documents, the NLC also
  predicts the test error of small vision transformers. But among thousands of convnets that others
  trained in full, a higher NLC goes with a better network.
]

= Scope

Philipp and Carbonell @nlc define the NLC of a network $f$ on inputs $x$. It sets the size of the
Jacobian $J$ against the spread of the outputs:
$ "NLC" = sqrt((EE norm(J)_F^2 dot tr "Cov"(x)) / (d_"in" dot tr "Cov"(f))). $
It is 1 for a linear map on white inputs. They claim that its value before training predicts test
error, and give three rules: choose an NLC of about 1 to 2, avoid a large bias, and use skip
connections. They measure the bias by the _domain bias coefficient_ (DBC), the size of the outputs
over their spread. The _gradient scale coefficient_ (GSC) is the NLC with sizes in place of spreads.
The _covariance-weighted_ NLC weights $J$ by the covariance of the inputs, and is 1 for a linear map
on any inputs.

Bouniot et al. @affinity give each activation an _affinity score_. With $X$ its input and $Y$ its
output, and $T$ the optimal affine map between their Gaussian approximations,
$ rho = 1 - (W_2 (T X, Y)) / sqrt(2 tr "Cov"(Y)). $
It is 1 if the activation acts as a positive affine map. A model's scores, in order, are its
_signature_. We replicate the claims of their slides.

= Method

*Networks.* We draw fully connected architectures with the paper's sampler. Each gets a search for
its best step size, with the paper's schedule. On waveform-noise we train all
#count("nlc_fig2_waveform_full_size") networks at the paper's million parameters. At a twentieth of
that size, we train #count("nlc_fig2_mnist_whole_data") on all of MNIST, and
#count("nlc_fig2_cifar10_whole_data") on all of CIFAR-10. The studies of bias and dilution have all of CIFAR-10
too. Training is in float32 and every measurement in float64. No network is dropped: one that
diverges counts with its error, and an NLC that float64 cannot resolve ranks last. We chose that
treatment with the results known, and it raises the correlations on waveform-noise.

*Signatures.* We measure #count("affinity_criteria") pretrained ImageNet models on one batch of
photographs, and pool their activations as the authors' code does. Where the slides train a model,
we train a smaller one, and its verdict says "on a substitute".

*Verdicts.* Each claim is turned into a statistic and a range. It is _replicated_ if the whole 95%
interval lies in that range, and _differs_ if none of it does. Otherwise it is _inconclusive_.
Intervals are over networks, initialisations or models, and are not corrected for their number. No
rule was written blind: the project's page on claims says what was known of each, and a rule that
was changed after its run says so in the scorecard. Every measured number in this report is read
from that scorecard, which is computed from the committed records.

= Results

== The nonlinearity coefficient

#figure(
  first-page("Philipp"),
  caption: [The NLC paper's claims, each on the largest sample of each data set. A bare scale counts parameters.],
  placement: auto,
) <nlc-claims>

#expect("replicated", "nlc_table1", "nlc_table2", "nlc_fig4")
*The untrained networks replicate* (@nlc-claims). Of the printed numbers, a share of
#value("nlc_table1") agrees with ours in Table 1 (@nlc_table1), and of #value("nlc_table2") in Table 2
and the appendices (@nlc_table2). From layer to layer the NLC grows steadily, while the gradient's
size jumps about (@nlc_fig4).

#exhibit("nlc_table1", [The paper's Table 1.])
#exhibit("nlc_table2", [The paper's Table 2.])
#exhibit("nlc_fig1", [The paper's Figure 1.])

#expect("replicated", "nlc_fig2_mnist_whole_data", "nlc_fig2_cifar10_whole_data")
#expect("replicated", "nlc_fig2_waveform_full_size", "nlc_fig1_cifar10", "nlc_dilution_whole_data")
*The main claim holds* (@nlc_fig2). The rank correlation of the NLC with test error is
#measured("nlc_fig2_waveform_full_size") on waveform-noise, #value("nlc_fig2_mnist_whole_data") on
MNIST and #value("nlc_fig2_cifar10_whole_data") on CIFAR-10. The paper's explanation holds too. The
region in which a gradient is informative shrinks as the NLC grows, with a slope of
#noted("nlc_fig1_cifar10", "slope is (\S+)") on logarithmic axes for CIFAR-10 (@nlc_fig1). And lowering the NLC helps: diluting the
nonlinearity improved #part("nlc_dilution_whole_data") networks on CIFAR-10, where the paper has 102 of 110.

#exhibit("nlc_fig2", [The paper's Figure 2.])
#exhibit("nlc_fig3", [The paper's Figure 3.])
#exhibit("nlc_fig4", [The paper's Figure 4.], width: 88%)
#exhibit("nlc_fig5", [The paper's Figure 5.])

#expect("inconclusive", "nlc_rule1_waveform_full_size")
#expect("replicated", "nlc_rule1_cifar10_whole_data", "nlc_rule1_mnist_whole_data")
*The best NLC is about 1 to 2 on both sets of images.* The tenth of networks with
the lowest error has a median NLC of #measured("nlc_rule1_cifar10_whole_data") on CIFAR-10, and of
#measured("nlc_rule1_mnist_whole_data") on MNIST. On waveform-noise, at the paper's size, it has
#measured("nlc_rule1_waveform_full_size"). The error is nearly flat there: its median is
#noted("nlc_rule1_waveform_full_size", "error is (\S+) up") up to an NLC of 2, and
#noted("nlc_rule1_waveform_full_size", "2, (\S+) from") from there to 10. One test error has a
standard error of #noted("nlc_rule1_waveform_full_size", "standard error of ([\d.]+\d)"), so noise
may choose the best networks. We therefore trained them all again, and tested them on 40,000 generated
waves. The best tenth then has an NLC of #measured("nlc_rule1_waveform_full_size_larger_test").

#expect("inconclusive", "nlc_fig5_cifar10_whole_data")
#expect("replicated", "nlc_fig5_hypothesis_cifar10_whole_data", "nlc_fig3c_all_architectures")
*Depth adds little, and Adam changes little.* The paper sees no pattern against depth (@nlc_fig5).
We find a rank correlation of #measured("nlc_fig5_cifar10_whole_data") on CIFAR-10, but only
#value("nlc_fig5_hypothesis_cifar10_whole_data") once the NLC is known. On waveform-noise, Adam changes the
correlation of the NLC with test error by #measured("nlc_fig3c_all_architectures") (@nlc_fig3, panel C).

== Overfitting

The paper's title says that the NLC predicts overfitting, but it reports no training error. In our
usual search, the networks that fail with a high NLC do not fit their training set: a share of only
#value("nlc_overfit_waveform_full_size") does. *That result is our own doing.* Our smallest step moves the
weights by a fixed fraction, which at a high NLC moves the outputs to noise. A step of size $eta$
changes the loss by about $eta norm(nabla_theta)^2$, so the steps that can fit lie far lower, and
they need float64.

We took all the failing networks at the paper's size, trained them again on such steps, and kept the
state with the lowest training error (@nlc_overfitting). One of them served to choose the steps, so it is drawn but not
counted. We say that a network overfits if that error is below the best test error
of any network, while its own test error still fails. The share that overfits is
#measured("nlc_fit_plain") without batchnorm, and #measured("nlc_fit_batchnorm") with it. So the title holds without
batchnorm. We added longer runs after seeing the first results; without them that first share is
#noted("nlc_fit_plain", "the share is ([\d.]+\d)").

#exhibit("nlc_overfitting", [Training and test errors on small steps.])

#expect("differs", "nlc_fit_batchnorm")
#expect("replicated", "nlc_fit_plain")
#expect("replicated", "nlc_fit_fixed_batches", "nlc_lower_rungs")
Under batchnorm an example's output depends on the rest of its batch, and a high NLC amplifies that.
Each reshuffle then looks like new data. We tested this explanation by keeping every example in one
batch: the training error falls by #measured("nlc_fit_fixed_batches"), and
#noted("nlc_fit_fixed_batches", "batches (\d+ of the \d+)") networks overfit. So shuffling explains a
part of these failures. The small steps leave test
errors alone. On a fair sample of the smaller networks, adding them to the search gains
 #measured("nlc_lower_rungs"). So the main result does not depend on them.

== The affinity score

#figure(
  first-page("Bouniot"),
  caption: [The slides' claims.],
  placement: auto,
) <affinity-claims>

#expect("replicated", "affinity_theorems", "affinity_scores", "affinity_median_densenet_121")
*The theory and the printed scores replicate* (@affinity-claims). We read the slides'
remark on equality as one on Gelbrich's bound: of the upper bound, beside which it is printed, it is
false. With the authors' own weights we
also get their signature (@affinity_signatures_deep). DenseNet-121 has a median score of #value("affinity_median_densenet_121"),
where they publish #facts.claims.affinity_median_densenet_121.published. Skip connections cause the
shaking of a signature, in a small ResNet over #count("affinity_residual") seeds: they add #measured("affinity_residual") to
the lead of a block's second ReLU over its first.

#exhibit("affinity_signatures_deep", [The slides' signatures of deep convnets.], width: 78%)

#expect("replicated", "affinity_signatures_vit_authors")
#expect("inconclusive", "affinity_signatures_vit_with_swin")
*ViTs score below convnets* (@affinity_signatures_vit), by #measured("affinity_signatures_vit_authors").
That rests on three ViTs, and with Swin-T the gap is #measured("affinity_signatures_vit_with_swin").
The authors' code averages a convnet's positions, but a ViT's channels. If the positions of both are
averaged, the gap is #measured("affinity_signatures_vit_positions"). Also, ViT-B/16 scores about as
low as an output that ignores its input, so the score cannot say how non-linear it is.

#exhibit("affinity_signatures_vit", [The slides' signatures of transformers.], width: 78%)
#exhibit("affinity_history", [The slides' history of signatures.], width: 78%)

#expect("inconclusive", "affinity_accuracy_traditional", "affinity_clustering", "affinity_criteria")
#expect("replicated", "affinity_history_median")
*Most claims across architectures stay open on our models,* which are too few. Before the
ViTs the median score rose over the years (@affinity_history), with a correlation of
#measured("affinity_history_median") over families. The rise of the maximum and of the range stays open. We also applied our
rules to the values in the authors' history figure, with families as the unit. This is a
re-analysis, and no replication. There the same trend has
#measured("affinity_history_median_published"). Among their ViTs, the minimum score
follows accuracy, with #measured("affinity_accuracy_vit_published").

= What differs, and why

For each claim that differs, we looked for a choice of ours that could have caused it.

#let whole = "nlc_fig3a_whole_data"
#expect("differs", "nlc_fig3a_whole_data", "nlc_fig3a_weighted_whole_data")
*Training does change the NLC* (@nlc_fig3, panel A). A share of only #measured(whole) of the CIFAR-10 networks that learn
stay within a factor of 3. It is better to say that training takes the NLC towards the best range:
the median afterwards is #noted(whole, "to a median of ([\d.]+\d)"). Of the networks that start at 3
or less, #noted(whole, "or less, (\d+ of \d+)") stay, and of the others
#noted(whole, "the others (\d+ of \d+)"). Our factor of 3 is strict for a figure whose axes span
many orders of magnitude. Within a factor of 10 the share is
#noted(whole, "factor of 10 it is ([\d.]+\d)"). We tried two more causes. Our small size is not
one: on 5,000 images the share is #noted(whole, "parameters the share is (.*?\))") at a million
parameters, and #noted(whole, "against ([\d.]+\d)") for the same architectures at our size. A part of the fall comes from the formula, which is not
1 for a linear map on correlated inputs. Weighted by the inputs' covariance, the share is
#measured("nlc_fig3a_weighted_whole_data"). On the figure's own axes, over all networks, the logarithms
before and after have a correlation of #measured("nlc_fig3a_plot_whole_data").

#let high-bias = "nlc_rule2_float32_whole_data"
#expect("differs", "nlc_rule2_float32_whole_data", "nlc_rule2_sgd", "nlc_rule2_adam")
*A network can train beyond a DBC of 300,* where the paper has none. In Figure 3B,
#part(high-bias) such networks stay at chance. The most biased one that learns has a DBC of
#noted(high-bias, "has a DBC of (\d+)"). Our float32 is not why the others fail: on 5,000 images and in
float64, #noted(high-bias, "in float64, (\d+ of the \d+)") learns. Over all of our samples,
#part("nlc_rule2_sgd") networks above 1,000 stay at chance under SGD, but only #part("nlc_rule2_adam") under
Adam. None learns beyond #noted("nlc_rule2_sgd", "has a DBC of (\d+)"). The rule is sound, and its number is approximate.

#expect("differs", "nlc_plain_relu_untrainable_full_size", "nlc_fig5_mnist_whole_data")
*Very deep plain ReLU networks do train.* At depth 100 and the paper's size,
#part("nlc_plain_relu_untrainable_full_size") stay at chance on waveform-noise, and their median error is
#noted("nlc_plain_relu_untrainable_full_size", "test error is ([\d.]+\d)"). The paper names neither a depth
nor a data set, so its remark may hold for deeper networks. *On MNIST, error rises with depth,* with a
rank correlation of #measured("nlc_fig5_mnist_whole_data"). The paper plots only CIFAR-10, and our
small budget is a likely cause, since it makes deep networks narrow. At the paper's size, waveform-noise
has #value("nlc_fig5_waveform_full_size").

#expect("differs", "affinity_pooling_resnet", "affinity_criteria_vgg_16")
*On VGG-16 we do not get the authors' correlations,* although the weights are theirs. That of the score
with entropy is #noted("affinity_criteria_vgg_16", "Ours are .*?entropy (-?[\d.]+\d)"), and they publish −0.88.
Its two fully connected layers decide this number, and we have not found the cause. On DenseNet-121 all
five criteria agree to within #value("affinity_criteria_densenet_121"), once we leave out the last ReLU,
which their hooks miss. *In a trained ResNet-50, pooling matters:* the scores with positions and with
channels averaged differ by a median of #value("affinity_pooling_resnet").

#expect("differs", "affinity_pooling_pool_first", "nlc_table1_plain_relu_gsc_10")
*Smaller differences.* On Gaussian inputs, pooling leaves the score alone in the order of the authors' code. If one
pools first, as we read the slides, the score moves by up to #value("affinity_pooling_pool_first").
Our ViT-B/16 and Swin-T have median scores of #value("affinity_median_vit_b16") and
#value("affinity_median_swin_t"), where the authors have
#facts.claims.affinity_median_vit_b16.published and #facts.claims.affinity_median_swin_t.published.
Their weights are not ours. Swin's score also depends on how a library lays out its tokens, so we
gave it the layout of theirs. One noisy cell of the paper's Table 1 misses our interval, as one in so many should. And the
sigmoid's linear error in Table 2 is printed as if it had been rounded twice.

#place.flush()

= Our own questions

== The NLC and its rivals

#expect("inconclusive", "bridge_predictors")
#expect("differs", "bridge_predictors_gsc_full_size")
*Simple rivals do as well.* We gave each rival its best form on one sample,
and judged it on new networks. The NLC's rank correlation, less that of the best rival, is
#measured("bridge_predictors"). At the paper's size it falls behind $|log "GSC"|$, the plain growth
of the gradient, and the difference is #measured("bridge_predictors_gsc_full_size"). That rival is in effect the
paper's first two rules in one number. Among networks that train, the NLC still has a rank
correlation of #value("bridge_predictors_trained"), but below an NLC of 5 only
#noted("bridge_predictors_trained", "all samples, it is (.*?\))"). With all of the images it
is #noted("nlc_fig2_mnist_whole_data", "Below 5 it is (.*?\))") on MNIST and
#noted("nlc_fig2_cifar10_whole_data", "Below 5 it is (.*?\))") on CIFAR-10, which we looked at only
after the run. So it tells hopeless architectures from the rest, and only weakly the best from the
good.

== Small convnets and transformers

#expect("replicated", "bridge_families_transformer_nlc", "bridge_families_transformer_nlc_trained")
#expect("inconclusive", "bridge_families_convnet_nlc")
We drew #count("bridge_families_convnet_nlc") small convnets and
#count("bridge_families_transformer_nlc") small vision transformers, from samplers that were fixed
before any network was trained. They vary in depth, activation, normalisation, skips and initial
scale, and the transformers in the sharpness of attention. Each got the paper's search for a step
size, on 2,000 images of CIFAR-10 and for at most 15 epochs. The convnets train by SGD with
momentum, and the transformers by Adam.

*For transformers the NLC predicts test error,* with a rank correlation of
#measured("bridge_families_transformer_nlc"). Among those that train it is
#value("bridge_families_transformer_nlc_trained"). Even below an NLC of 5, where it says little of the
paper's networks, it is #noted("bridge_families_transformer_nlc_trained", "Below 5 it is (.*?\))"). We
looked at that only after the run. *For convnets it is weaker,* at
#measured("bridge_families_convnet_nlc"), which straddles our bar of 0.5. They span a narrow range
of NLCs, and #count("bridge_families_convnet_nlc_trained") of them train. In both families
$|log "GSC"|$ falls behind the NLC, SNIP is close to it, and the summed affinity score says little. We
did not test those differences.

#expect(
  "replicated", "bridge_families_convnet_weighted_nlc_best", "bridge_families_transformer_weighted_nlc_best",
)
*In this brief training, the best range carries over for the covariance-weighted NLC.* The best tenth has
#value("bridge_families_convnet_weighted_nlc_best") among convnets, and
#value("bridge_families_transformer_weighted_nlc_best") among transformers. Their plain NLCs are
#value("bridge_families_convnet_nlc_best") and #value("bridge_families_transformer_nlc_best"). A mean
over correlated positions can take that form below 1, so the paper's range does not suit it.

== Convnets that others trained

#let cells(id) = "bridge_benchmarks_" + id + "_nas_bench_201"
#let macro(id) = "bridge_benchmarks_" + id + "_nas_bench_macro"
#expect("differs", cells("direction"), macro("direction"), cells("best"), macro("best"))
#expect("differs", cells("rivals"), cells("combination"), cells("robustness"))
#expect("replicated", macro("combination"), macro("depth"))
*On fully trained convnets the direction turns round* (@bridge_benchmarks). We measured
#count(cells("direction")) untrained networks of NAS-Bench-201 @nb201 and #count(macro("direction"))
of NAS-Bench-Macro @macro, whose accuracies on CIFAR-10 are published. The rank correlation of the
NLC with _accuracy_ is #measured(cells("direction")) and #measured(macro("direction")). The best
tenth has a median NLC of #value(cells("best")) and #value(macro("best")). So the paper's first rule
is wrong for these networks. Their NLCs end in the hundreds, so they lack the paper's hopeless
networks, and show mostly those that are too nearly linear. The NLC partly counts the layers on the
longest path, with correlations of #value(cells("depth")) and #value(macro("depth")), but it still
predicts accuracy at equal depth and FLOPs.

On NAS-Bench-201 the NLC is behind the best published score, with a difference of
#measured(cells("rivals")). A sum of our metrics is behind a sum of the published scores too, at
#value(cells("combination")). On NAS-Bench-Macro, which has only FLOPs and parameters as rivals, it
leads by #value(macro("combination")). Nor does a high NLC cost robustness: given the clean accuracy,
its correlation with the accuracy under attack @robustness is #measured(cells("robustness")).

#exhibit("bridge_benchmarks", [The NLC against published accuracies.])

= Limits

- Only waveform-noise has the paper's size. From a twentieth of that size to the whole, the
  architectures keep their order by test error (#value("nlc_scale_error")), but a small study
  overstates the harm of a middling NLC. That MNIST and CIFAR-10 behave alike is an assumption.
- Every test error rests on our search. Its best step lies at an end of its range for a share of
  #value("nlc_searches_waveform_full_size") of the networks that train on waveform-noise, and
  #value("nlc_searches_cifar10_whole_data") on CIFAR-10. A second engine, which shares no
  arithmetic with the first, repeats three test errors to within #value("nlc_engines").
- The runs for overfitting are short, and the networks of highest NLC may be beyond float64. The
  share that can fit is therefore a lower bound.
- Our own convnets and transformers are tiny, and train briefly. A high NLC may there mean slower
  learning, and not a worse final error.
- The slides have 33 models on all of ImageNet's validation set. Only three of our models have the
  authors' weights.
- The ranges are our reading of the documents' words. Another reader may draw them elsewhere, which
  is why each row gives the measured value.

= Conclusion

The NLC paper's measurements replicate, and so does its main claim for its own kind of network. Its
advice on the best NLC does not carry over to convnets that are trained in full. The affinity score's
theory holds, but its comparisons of architectures depend on how activations are pooled, and need
more models than we had.

Of the #facts.records tasks behind this report, #facts.on-a-cpu ran on one CPU core each. The others
ran on GPUs (#facts.gpus), most of them many at a time. Together they took #facts.petaflop PFLOP of matrix
products, and #facts.hours hours on the clock, often on a shared core or card.
`make report` rebuilds this report from the records, and `make verify` computes some of them again.

#set text(size: 9pt)
#bibliography("references.yml", title: "References")
